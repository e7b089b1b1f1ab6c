"""Three lines for the console to show: one sound, one with a worn mould, one with a loose lamp."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from linewarden.contract.verdicts import CHALLENGE_TAG
from linewarden.demo.line import LINE, Part, make_parts, send_parts
from linewarden.demo.render import Station

SLIPPED = Station(light=0.75, lamp_turn=25)

_SOUND_PARTS, _SLIPPED_PARTS = 100, 400  # of the lamp's line, after which it is put right
_WORN_MOULD = "5"


async def run_factory(address: str) -> None:
    """Until it is cancelled."""
    lines = {
        LINE: (_challenged(_sound(1)), 4),
        "bottles-worn-mould": (_challenged(_with_worn_mould(2)), 3),
        "bottles-loose-lamp": (_challenged(_with_loose_lamp(3)), 5),
    }
    async with asyncio.TaskGroup() as group:
        for line, (parts, per_second) in lines.items():
            group.create_task(send_parts(address, line, parts, lambda answer: None, per_second))


def _sound(series: int) -> Iterator[Part]:
    return make_parts(series, {"good": 0.975, "chip": 0.01, "crack": 0.01, "empty belt": 0.005})


def _challenged(parts: Iterator[Part]) -> Iterator[Part]:
    """A shift starts with a bottle that is known to be chipped."""
    first = next(parts)
    yield replace(first, truth="chip", tags=first.tags | {CHALLENGE_TAG: "chipped sample"})
    yield from parts


def _with_worn_mould(series: int) -> Iterator[Part]:
    """A search of the rejects by their tags shows which mould it is."""
    for part in _sound(series):
        is_cracked = part.tags["mould"] == _WORN_MOULD and part.seed % 3 > 0
        yield replace(part, truth="crack") if is_cracked else part


def _with_loose_lamp(series: int) -> Iterator[Part]:
    for number, part in enumerate(_sound(series)):
        has_slipped = _SOUND_PARTS <= number < _SOUND_PARTS + _SLIPPED_PARTS
        yield replace(part, station=SLIPPED) if has_slipped else part
