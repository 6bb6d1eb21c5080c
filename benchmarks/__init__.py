"""Timings beside the fastest peers. Run `python -m benchmarks`; see docs/performance.md."""
