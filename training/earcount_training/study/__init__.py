"""The experiments and pictures of the occlusion paper."""
