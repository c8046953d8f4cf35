"""The ground station, the report, and agreement with manual counts."""
