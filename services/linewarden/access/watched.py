"""A value that follows its files."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from linewarden.contract.errors import InputError

log = logging.getLogger(__name__)
T = TypeVar("T")


class Watched(Generic[T]):
    """Contents are compared, not times, so a swapped link counts like any other change.

    `parse` takes each file's bytes, and raises `InputError`. At the start that is fatal. Later
    the last good value stays, and `fault` says why.
    """

    def __init__(self, paths: Sequence[Path], parse: Callable[..., T]) -> None:
        self._paths, self._parse = paths, parse
        self._contents = self._read()
        self.value = parse(*self._contents)
        self.fault = ""

    def refresh(self) -> None:
        try:
            if (contents := self._read()) != self._contents:
                value = self._parse(*contents)
                if self._read() != contents:  # they are still being written
                    return
                self.value, self._contents = value, contents
                log.info("took up the new %s", self._paths[0])
            self.fault = ""
        except InputError as error:
            self._fail(str(error))
        except Exception as error:  # were it to end the watch, no token could be revoked again
            self._fail(f"{self._paths[0]} cannot be loaded: {type(error).__name__}")

    def _fail(self, fault: str) -> None:
        if fault != self.fault:
            log.error("%s. What was loaded before stays in force.", fault)
        self.fault = fault

    def _read(self) -> list[bytes]:
        return [read_file(path) for path in self._paths]


def read_file(path: Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
