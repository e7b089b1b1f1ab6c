"""The two ways in which input can be at fault."""


class InputError(Exception):
    """A file, folder or option that a person must mend. The message says which, and how."""
