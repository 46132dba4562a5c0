"""Measurements of bayesrace. README.md lists the commands."""
