"""The looks along one chain of frames."""
