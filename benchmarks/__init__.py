"""Measurements of Sluice on public corpora. Run one as `python -m benchmarks.NAME`."""
