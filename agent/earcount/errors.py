"""The errors that a user can put right."""


class InputError(Exception):
    """A file, device or setting cannot be used. The message says what is wrong, where, and what to do."""
