"""Which OK parts `serve` archives. It expires nothing, so samples must leave room for verdicts."""

import logging
import shutil
from pathlib import Path

from linewarden.archive.layout import is_sampled
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Verdict

log = logging.getLogger(__name__)

# The less of these stays free on the ledger's disk.
_RESERVE_SHARE, _RESERVE_BYTES = 0.1, 10 * 2**30


class Sampler:
    def __init__(self, rate: float, folder: Path) -> None:
        if not 0 <= rate <= 1:
            raise InputError(f"the share of OK parts to archive is from 0 to 1, not {rate}")
        self._rate, self._folder, self._had_room = rate, folder, True

    def wants(self, verdict: Verdict) -> bool:
        return is_sampled(verdict, self._rate) and self._has_room()

    def _has_room(self) -> bool:
        """A local file system answers from memory, so the event loop may ask."""
        try:
            disk = shutil.disk_usage(self._folder)
        except OSError:
            return False
        has_room = disk.free > min(_RESERVE_SHARE * disk.total, _RESERVE_BYTES)
        if self._had_room and not has_room:
            log.warning("OK parts are not sampled while %s is nearly full", self._folder)
        self._had_room = has_room
        return has_room
