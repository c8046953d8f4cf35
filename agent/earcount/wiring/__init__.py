"""Where settings become devices, and devices are joined to the counter, the journal and MQTT."""
