"""Plots: their boundaries, and what was counted in each."""
