"""Timing the model and the agent on this computer."""
