"""The `earcount` command. Its modules import what is heavy only when a command runs, so that help is quick."""
