"""A part as objects, and back.

    rejects/v1/line=LINE/date=2027-01-02/061502.123456-PART-ATTEMPT-HASH/0-top.jpg
                                                                        /0-top.overlay.jpg
                                                                        /verdict.json

Sampled OK parts lie likewise under samples/. The "v1" is the format's version. verdict.json is
written last, so it marks a part as whole.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from google.protobuf.json_format import Parse, ParseError

from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, FrameDigest, Verdict
from linewarden.contract.verdicts import is_challenge, to_json

REJECTS, SAMPLES, INDEX, LOOKUP = "rejects/v1", "samples/v1", "index/v1", "lookup/v1"
REVIEWS, RECEIPTS = "reviews/v1", "receipts/v1"
SHADOW_PARTS = "shadow/v1/parts"  # OK parts that were not sampled, and that a candidate rejects
PARTS = REJECTS, SAMPLES
DAILY = *PARTS, SHADOW_PARTS, INDEX, REVIEWS, RECEIPTS  # by `Day`, which retention removes
VERDICT_FILE = "verdict.json"
OK_SAMPLE = 0.01

_SIGNATURES = {
    "jpg": rb"\xff\xd8",
    "png": rb"\x89PNG",
    "bmp": rb"BM",
    "tif": rb"II|MM",
    "webp": rb"RIFF",
}


class Day(NamedTuple):
    """One line's UTC day."""

    line: str
    date: date

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        return cls(verdict.line, verdict.decide_time.ToDatetime().date())

    def folder(self, root: str) -> str:
        return f"{line_folder(root, self.line)}/date={self.date}"


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_frame(frame: Frame) -> FrameDigest:
    data = _payload(frame)
    digest = FrameDigest(sha256=hashlib.sha256(data).hexdigest(), size_bytes=len(data))
    if frame.HasField("raw"):
        digest.raw.SetInParent()
        for field in ("format", "width", "height", "stride", "significant_bits"):
            setattr(digest.raw, field, getattr(frame.raw, field))
    return digest


def name_hash(verdict: Verdict) -> str:
    """Hex digits that differ for any two names, even on a file system that ignores case."""
    return checksum(json.dumps([verdict.line, verdict.part_id, verdict.attempt]).encode())


def verdict_key(verdict: Verdict) -> str:
    """What tells a verdict from the others of its day. A plant may see a name twice in one."""
    return f"{verdict.decide_time.ToDatetime():%H%M%S.%f}-{name_hash(verdict)}"


def verdict_key_at(location: str) -> str:
    """The same, from the name of the part's folder alone."""
    pieces = location.rpartition("/")[2].split("-")
    return f"{pieces[0]}-{pieces[-1]}"


def line_folder(root: str, line: str) -> str:
    return f"{root}/line={quote(line, safe='')}"


def list_lines(store: ObjectStore, root: str) -> list[str]:
    names = (folder.partition("/line=") for folder in store.folders(root))
    return [unquote(line) for _, named, line in names if named]


def list_days(store: ObjectStore, *roots: str) -> list[Day]:
    """Those that have a folder under any of these, by line and then by date."""
    days = set()
    for root in roots:
        for line in list_lines(store, root):
            for folder in store.folders(line_folder(root, line)):
                with suppress(ValueError):
                    day = Day(line, date.fromisoformat(folder.rpartition("=")[2]))
                    if day.folder(root) == folder:
                        days.add(day)
    return sorted(days)


def is_sampled(verdict: Verdict, rate: float) -> bool:
    """Whether an OK part is archived: a share picked by name, and every challenge that passed."""
    return int(name_hash(verdict)[:8], 16) < rate * 16**8 or is_challenge(verdict)


def location_of(verdict: Verdict) -> str:
    """Where this part lies, if it is archived."""
    time = verdict.decide_time.ToDatetime()
    part = f"{time:%H%M%S.%f}-{slug(verdict.part_id)}-{verdict.attempt}-{name_hash(verdict)}"
    return f"{Day.of(verdict).folder(SAMPLES if verdict.outcome == OUTCOME_OK else REJECTS)}/{part}"


def shadow_location_of(verdict: Verdict) -> str:
    """Where this OK part lies, if it was kept only because a candidate rejects it."""
    return SHADOW_PARTS + location_of(verdict).removeprefix(SAMPLES)


def assign_location(verdict: Verdict, frames: Mapping[str, Frame]) -> None:
    """Note in a verdict where these frames will lie, and which others will not."""
    verdict.archive_location = location_of(verdict)
    verdict.ClearField("frames_not_kept")
    for index, view in enumerate(verdict.views):
        if view.name in frames:
            view.frame.archive_file = f"{index}-{slug(view.name)}.{_extension(frames[view.name])}"
        elif view.HasField("frame"):
            view.frame.archive_file = ""
            verdict.frames_not_kept.append(view.name)


def write_part(
    store: ObjectStore,
    verdict: Verdict,
    frames: Mapping[str, Frame],
    overlays: Iterable[tuple[str, bytes]] = (),
) -> None:
    """Store a part at the location assigned to it, with each overlay named for its frame's file.

    A location has at most two verdicts: one, and the provisional reject that overrules it. Only
    the second replaces a verdict.json, so they may be written in any order, any number of times.
    """
    folder = verdict.archive_location
    for view in verdict.views:
        if view.frame.archive_file:
            store.put(f"{folder}/{view.frame.archive_file}", _payload(frames[view.name]))
    for frame_file, jpeg in overlays:
        store.put(f"{folder}/{frame_file.rpartition('.')[0]}.overlay.jpg", jpeg)
    write = store.put if verdict.provisional else store.create
    write(f"{folder}/{VERDICT_FILE}", f"{to_json(verdict)}\n".encode())


def read_part(store: ObjectStore, location: str) -> tuple[Verdict, dict[str, Frame]]:
    """An archived part's verdict, and its frames by view, exactly as they were sent."""
    verdict = read_verdict(store, location)
    return verdict, read_frames(store, location, verdict)


def read_verdict(store: ObjectStore, location: str) -> Verdict:
    key = f"{location}/{VERDICT_FILE}"
    return parse_verdict(store.get(key), key)


def parse_verdict(text: str | bytes, where: str) -> Verdict:
    try:
        return Parse(text, Verdict(), ignore_unknown_fields=True)
    except (ParseError, UnicodeDecodeError) as error:
        raise InputError(f"{where} is damaged: {error}") from error


def read_frames(store: ObjectStore, location: str, verdict: Verdict) -> dict[str, Frame]:
    kept = (view for view in verdict.views if view.frame.archive_file)
    return {view.name: read_frame(store, location, view.frame) for view in kept}


def locations(store: ObjectStore, root: str = REJECTS) -> list[str]:
    """Where every whole part under a folder lies, by line and then by time."""
    keys = (key.rpartition("/") for key in store.keys(root))
    return [location for location, _, file in keys if file == VERDICT_FILE]


def read_frame(store: ObjectStore, location: str, digest: FrameDigest) -> Frame:
    if not re.fullmatch(r"[\w-]+\.\w+", digest.archive_file):
        raise InputError(f"{location}/{VERDICT_FILE} is damaged: it names no frame's file")
    key = f"{location}/{digest.archive_file}"
    data = store.get(key)
    if hashlib.sha256(data).hexdigest() != digest.sha256:
        raise InputError(f"{key} was altered: its SHA-256 is not the one in {VERDICT_FILE}")
    if not digest.HasField("raw"):
        return Frame(encoded=data)
    frame = Frame(raw=digest.raw)
    frame.raw.data = data
    return frame


def _payload(frame: Frame) -> bytes:
    """A copy of the bytes that the camera gave."""
    return frame.raw.data if frame.HasField("raw") else frame.encoded


def slug(text: str) -> str:
    """A hint for people who browse. The end of an id says more than its start."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[-40:]


def _extension(frame: Frame) -> str:
    if frame.HasField("raw"):
        return "raw"
    data = frame.encoded
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data)), "bin")
