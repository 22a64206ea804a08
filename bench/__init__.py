"""Benchmarks against what an expert would use instead. Run them with ./dev bench."""
