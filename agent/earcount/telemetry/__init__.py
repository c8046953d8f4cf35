"""Position, attitude and range, from devices and from logs."""
