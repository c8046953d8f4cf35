"""Data, augmentation, the network and its training."""
