"""The computer that earcount runs on."""
