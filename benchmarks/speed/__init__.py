"""Benchmarks visfit against third-party implementations. See `python -m speed --help`."""
