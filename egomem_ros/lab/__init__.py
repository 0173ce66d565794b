"""Simulator, training, metrics and benchmarks."""
