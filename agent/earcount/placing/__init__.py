"""From what a look saw to ground in metres, by the telemetry."""
