"""The flight simulator, the demo and the benchmarks."""
