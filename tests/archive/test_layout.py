import json
import re
from urllib.parse import unquote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from linewarden.archive.layout import (
    SAMPLES,
    assign_location,
    digest_frame,
    is_sampled,
    locations,
    parse_verdict,
    read_part,
    write_part,
)
from linewarden.archive.store import FolderStore
from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_LINE_BYTES
from linewarden.contract.v1.frame_pb2 import PIXEL_FORMAT_MONO16, Frame, RawPixels
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, Verdict
from linewarden.contract.verdicts import to_json
from support.parts import overruling, passed

RAW = RawPixels(
    format=PIXEL_FORMAT_MONO16, width=1, height=2, stride=4, significant_bits=12, data=b"ab..cd"
)
FRAMES = {"top": Frame(encoded=b"\xff\xd8..."), "Top": Frame(raw=RAW), "顶": Frame(encoded=b"?")}

lines = st.text(min_size=1).filter(lambda line: len(line.encode()) <= MAX_LINE_BYTES)
names = st.tuples(lines, st.text(min_size=1), st.integers(0, 2**32 - 1))


def reject(line="filler 2", part_id="lot/A7", attempt=0, kept=FRAMES):
    verdict = Verdict(line=line, part_id=part_id, attempt=attempt, outcome=OUTCOME_NOT_OK)
    verdict.decide_time.FromJsonString("2027-03-04T23:59:58.000123Z")
    for name, frame in FRAMES.items():
        verdict.views.add(name=name, frame=digest_frame(frame))
    verdict.views.add(name="missing")
    assign_location(verdict, kept)
    return verdict


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path)


@pytest.mark.parametrize("later_field", [False, True])
@pytest.mark.parametrize("score", [0.1 + 0.2, float("inf"), float("nan")])
def test_a_verdict_comes_back_from_its_json_to_the_last_bit(later_field, score):
    verdict = reject()
    verdict.decide_time.nanos += 7
    verdict.tags["data"], verdict.traceparent, verdict.views[0].brightness = "", "", 0
    verdict.views[0].checks.add(score=score, counts={"bolt": 0}).findings.add(box={})
    fields = json.loads(to_json(verdict)) | ({"later": 1} if later_field else {})

    assert str(parse_verdict(json.dumps(fields), "here")) == str(verdict)


def test_a_part_is_plain_files_under_its_line_and_date(store):
    verdict = reject()
    write_part(store, verdict, FRAMES)

    (location,) = locations(store)

    assert re.fullmatch(
        r"rejects/v1/line=filler%202/date=2027-03-04/235958\.000123-lot_A7-0-[0-9a-f]{32}", location
    )
    files = {key.removeprefix(f"{location}/"): store.get(key) for key in store.keys(location)}
    assert json.loads(files.pop("verdict.json"))["views"][1]["frame"]["raw"]["stride"] == 4
    assert files == {"0-top.jpg": b"\xff\xd8...", "1-Top.raw": b"ab..cd", "2-_.bin": b"?"}
    assert read_part(store, location) == (verdict, FRAMES)


def test_frames_that_came_but_were_not_kept_are_named(store):
    kept = {"Top": FRAMES["Top"]}
    verdict = reject(kept=kept)
    write_part(store, verdict, kept)

    assert verdict.frames_not_kept == ["top", "顶"]
    assert read_part(store, verdict.archive_location) == (verdict, kept)


@given(st.lists(names, min_size=2, max_size=4, unique=True))
@example([("a", "a", 0), ("A", "a", 0), ("a", "A", 0), ("a", "a", 1)])
@example([("a/b", "c", 0), ("a", "b/c", 0), ("..", "../..", 0), ("/" * 80, "零" * 1365, 0)])
@example([("1", "\u00e9", 0), ("1", "e\u0301", 0)])
def test_any_names_get_short_plain_locations_of_their_own(names):
    keys = [reject(*name).archive_location for name in names]

    assert len({key.casefold() for key in keys}) == len(names)
    for (line, *_), key in zip(names, keys, strict=True):
        _, _, partition, _, part = key.split("/")
        assert unquote(partition) == f"line={line}"
        assert re.fullmatch(r"\w[\w.%=~-]{,254}/\w[\w.-]{,254}", f"{partition}/{part}", re.ASCII)


@pytest.mark.parametrize("file", ["0-top.jpg", "verdict.json"])
def test_an_altered_file_is_named(store, file):
    verdict = reject()
    write_part(store, verdict, FRAMES)
    store.put(f"{verdict.archive_location}/{file}", b"\xff")

    with pytest.raises(InputError, match=file):
        read_part(store, verdict.archive_location)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0)])
def test_a_provisional_reject_stands_in_whatever_order_they_are_written(store, order):
    verdicts = reject(), overruling(reject())
    for index in order:
        write_part(store, verdicts[index], FRAMES)

    assert read_part(store, verdicts[0].archive_location) == (verdicts[1], FRAMES)


def test_a_share_of_ok_parts_is_sampled_and_lies_apart_from_the_rejects(store):
    verdicts = [passed(str(n)) for n in range(2000)]
    counts = [sum(is_sampled(verdict, rate) for verdict in verdicts) for rate in (0, 0.1, 1)]
    assign_location(verdicts[0], {})
    write_part(store, verdicts[0], {})

    assert counts == [0, pytest.approx(200, abs=40), 2000]
    assert (locations(store), locations(store, SAMPLES)) == ([], [verdicts[0].archive_location])
