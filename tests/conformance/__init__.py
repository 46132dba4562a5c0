"""What every accumulator must satisfy under every architecture.

To bring a new accumulator under the suite, describe it in `examples.py`.
"""
