"""Benchmarks. Each compares figures from one run, so run them on an idle machine."""
