"""What a console is given. `serve` and the plant differ in nothing else."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from pydantic import BaseModel

from linewarden.archive.archiver import Entry
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.inspector import Inspector
from linewarden.recipe.load import Recipe

log = logging.getLogger(__name__)

KEEP_PARTS = 1_000_000
DAY_S = 86_400
_RETRY_S = 30.0

Scope: TypeAlias = Callable[[str], bool]
"""Whether a line is wanted, and the caller may see it."""


@dataclass(frozen=True)
class Sources:
    # A ledger's `after`. It raises `LookupError` for a cursor that it does not know.
    after: Callable[[str, str, int], Awaitable[list[Entry]]]
    store: ObjectStore
    recipe: Callable[[str], Recipe]  # by version. It may block, and raise InputError or OSError.
    loaded: Callable[[str], Inspector | None] = lambda version: None  # spares a second copy
    # The latest changes of recipe on these lines, the oldest first. It may block.
    changes: Callable[[Scope, int], Sequence[BaseModel]] = lambda lines, limit: ()
    indexed: bool = False  # whether the store's index has what has left the ledger
    keep_days: int | None = None
    keep_parts: int = KEEP_PARTS  # of plain OK parts, and as many of the others

    def oldest_s(self) -> float:
        """The start of the first day that the archive keeps."""
        return max(0, time.time() // DAY_S - self.keep_days) * DAY_S if self.keep_days else 0


class Recipes:
    """Recipes by version, or None for one that is not to be had now. Calls may block."""

    def __init__(self, fetch: Callable[[str], Recipe]) -> None:
        self._fetch = lru_cache(256)(fetch)
        self._failed: dict[str, float] = {}

    def __call__(self, version: str) -> Recipe | None:
        if not version or time.monotonic() < self._failed.get(version, 0):
            return None
        try:
            return self._fetch(version)
        except (InputError, OSError) as error:
            if version not in self._failed:
                log.warning("the console cannot open recipe version %s: %s", version, error)
            self._failed[version] = time.monotonic() + _RETRY_S
            return None
