"""Every change of what runs, with who made it. Each is an object that is never rewritten.

changes/v1/line=LINE/20270102T061502.123456-HASH.json, with an empty LINE for the whole plant
"""

import getpass
import os
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Literal, Self, TypeAlias
from urllib.parse import unquote

from pydantic import ValidationError

from linewarden.archive.layout import line_folder
from linewarden.archive.store import ObjectStore
from linewarden.recipe.load import digest
from linewarden.recipe.schema import Strict

CHANGES = "changes/v1"

Action: TypeAlias = Literal["activate", "promote", "rollback", "retire", "shadow", "stop shadow"]


class Author(Strict):
    name: str
    authenticated: bool = False  # the name is a token's, and not just what somebody stated

    @classmethod
    def starting(cls, command: str) -> Self:
        """Whoever typed the command line that a server was started with."""
        return cls(name=f"{user_name()}, starting {command}")


class Change(Strict):
    format: Literal[1] = 1
    time: datetime
    author: Author
    action: Action
    line: str
    name: str
    version: str  # that runs there from now on, or for a shadow its candidate. Empty if none.
    previous_version: str

    @property
    def key(self) -> str:
        unique = digest(self.model_dump_json().encode())[:8]
        return f"{line_folder(CHANGES, self.line)}/{self.time:%Y%m%dT%H%M%S.%f}-{unique}.json"


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that runs under a bare number
        return f"user {os.getuid()}"


def file_changes(store: ObjectStore, changes: Iterable[Change]) -> None:
    for change in changes:
        store.create(change.key, f"{change.model_dump_json()}\n".encode())


def latest_changes(
    store: ObjectStore, unfiled: Iterable[Change], is_wanted: Callable[[str], bool], limit: int
) -> list[Change]:
    """Of the wanted lines, the oldest first."""
    in_hand = {change.key: change for change in unfiled}
    keys = (key for key in {*store.keys(CHANGES), *in_hand} if is_wanted(_line_of(key)))
    latest = sorted(keys, key=lambda key: key.rpartition("/")[2])[-limit:]
    return [in_hand.get(key) or _read(store, key) for key in latest]


def _line_of(key: str) -> str:
    return unquote(key.split("/")[2].removeprefix("line="))


def _read(store: ObjectStore, key: str) -> Change:
    try:
        return Change.model_validate_json(store.get(key))
    except ValidationError as error:
        raise OSError(f"{key} is damaged") from error
