"""Throwaway servers, the order system and its load, for the benchmarks and the tests in Python."""
