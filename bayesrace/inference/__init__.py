"""Sampling the posterior, and judging whether that worked."""
