"""Keras to int8 TFLite, with a check against float."""
