"""The two ways in which input can be at fault."""

from linewarden.contract.v1.verdict_pb2 import Cause


class InputError(Exception):
    """A file, folder or option that a person must mend. The message says which, and how."""


class Undecidable(Exception):
    """A view cannot be judged. It becomes a NOT_DECIDABLE verdict, with this as its reason."""

    def __init__(self, cause: Cause.ValueType, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
