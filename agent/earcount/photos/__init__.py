"""Counting single photos."""
