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
from datetime import date
from urllib.parse import quote

from google.protobuf.json_format import Parse, ParseError

from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, FrameDigest, Verdict
from linewarden.contract.verdicts import to_json

REJECTS, SAMPLES, INDEX, LOOKUP = "rejects/v1", "samples/v1", "index/v1", "lookup/v1"
VERDICT_FILE = "verdict.json"

_SIGNATURES = {
    "jpg": rb"\xff\xd8",
    "png": rb"\x89PNG",
    "bmp": rb"BM",
    "tif": rb"II|MM",
    "webp": rb"RIFF",
}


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
    name = json.dumps([verdict.line, verdict.part_id, verdict.attempt])
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def line_folder(root: str, line: str) -> str:
    return f"{root}/line={quote(line, safe='')}"


def day_folder(root: str, line: str, day: date) -> str:
    return f"{line_folder(root, line)}/date={day:%Y-%m-%d}"


def is_sampled(verdict: Verdict, rate: float) -> bool:
    """Whether an OK part is among the share that is archived. Only its name decides."""
    return int(name_hash(verdict)[:8], 16) < rate * 16**8


def assign_location(verdict: Verdict, frames: Mapping[str, Frame]) -> None:
    """Note in a verdict where these frames will lie, and which others will not."""
    time = verdict.decide_time.ToDatetime()
    part = f"{time:%H%M%S.%f}-{_slug(verdict.part_id)}-{verdict.attempt}-{name_hash(verdict)}"
    root = SAMPLES if verdict.outcome == OUTCOME_OK else REJECTS
    verdict.archive_location = f"{day_folder(root, verdict.line, time)}/{part}"
    verdict.ClearField("frames_not_kept")
    for index, view in enumerate(verdict.views):
        if view.name in frames:
            view.frame.archive_file = f"{index}-{_slug(view.name)}.{_extension(frames[view.name])}"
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
    try:
        text = store.get(f"{location}/{VERDICT_FILE}")
        verdict = Parse(text, Verdict(), ignore_unknown_fields=True)
    except (ParseError, UnicodeDecodeError) as error:
        raise InputError(f"{location}/{VERDICT_FILE} is damaged: {error}") from error
    kept = (view for view in verdict.views if view.frame.archive_file)
    return verdict, {view.name: _read_frame(store, location, view.frame) for view in kept}


def locations(store: ObjectStore, root: str = REJECTS) -> list[str]:
    """Where every whole part under a folder lies, by line and then by time."""
    keys = (key.rpartition("/") for key in store.keys(root))
    return [location for location, _, file in keys if file == VERDICT_FILE]


def _read_frame(store: ObjectStore, location: str, digest: FrameDigest) -> Frame:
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


def _slug(text: str) -> str:
    """A hint for people who browse. The end of an id says more than its start."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[-40:]


def _extension(frame: Frame) -> str:
    if frame.HasField("raw"):
        return "raw"
    data = frame.encoded
    return next((name for name, start in _SIGNATURES.items() if re.match(start, data)), "bin")
