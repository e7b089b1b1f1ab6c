"""A candidate's results on their way to a store that fails, or fills."""

import asyncio

import pytest

from linewarden.archive.layout import digest_frame
from linewarden.archive.store import FolderStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.gateway.shadow import scribe
from linewarden.gateway.shadow.backlog import Room, Sort, Waiting, size_of
from linewarden.quality.reviews import add_review
from linewarden.quality.shadow_report import shadow_report
from linewarden.quality.shadow_results import RESULTS, candidates
from support.parts import overruling, passed, rejected
from support.toy import good_png


def waiting(part_id):
    verdict, frames = passed(part_id), {"top": Frame(encoded=good_png())}
    verdict.views.add(name="top", frame=digest_frame(frames["top"]))
    return Waiting("c1", verdict, frames)


def record(store, *pairs, candidate="c1"):
    """Each pair is a part, and the candidate's verdict on it."""
    writer = scribe.Scribe(store, candidate)
    for part, verdict in pairs:
        writer.saw(Sort.of(candidate, part.verdict), 1)
        asyncio.run(writer.compared(part, verdict))
    return writer


def test_a_write_that_landed_unheard_counts_no_part_twice(tmp_path, monkeypatch):
    store, put = FolderStore(tmp_path), FolderStore.put
    writer = record(store, (waiting("A"), passed()))

    def unheard(*arguments):
        put(*arguments)
        raise TimeoutError

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(FolderStore, "put", unheard)
        asyncio.run(writer.write())
    writer.saw(Sort.of("c1", passed()), 2)
    asyncio.run(writer.write())

    report = shadow_report(store, "c1")
    assert (report.seen, report.compared, report.skipped, writer.is_empty) == (3, 1, 2, True)
    assert report.doubts() == ["it has not been shown a single reject: send a challenge part"]


@pytest.mark.parametrize(("parts_kept", "sizes_kept"), [(2, 9), (9, 2)])
def test_a_candidate_that_rejects_everything_fills_no_disk(
    tmp_path, monkeypatch, parts_kept, sizes_kept
):
    store, parts = FolderStore(tmp_path), [waiting(name) for name in "ABC"]
    monkeypatch.setattr(
        scribe, "MAX_KEPT", Room(parts_kept, sizes_kept * size_of(parts[0].verdict))
    )

    asyncio.run(record(store, *((part, rejected()[0]) for part in parts)).write())

    kept = [bool(each.location) for each in shadow_report(store, "c1").disagreements]
    assert kept == [True, True, False]


def test_passing_what_was_rightly_undecidable_is_an_escape(tmp_path):
    store, empty_belt = FolderStore(tmp_path), overruling(passed())
    asyncio.run(record(store, (Waiting("c1", empty_belt, {}), passed())).write())

    add_review(store, empty_belt, "confirm", "a test")

    assert shadow_report(store, "c1").new_escapes == 1


def test_the_latest_candidate_comes_first_and_damage_is_never_passed_over(tmp_path):
    store = FolderStore(tmp_path)
    for name in "c2", "c3", "c1", "c3":
        asyncio.run(record(store, (waiting("A"), passed()), candidate=name).write())
    assert candidates(store) == ["c3", "c1", "c2"]

    store.put(store.keys(RESULTS)[0], b"{")

    with pytest.raises(InputError, match="damaged"):
        shadow_report(store, "c1")
    with pytest.raises(InputError, match="not a version"):
        shadow_report(store, "../c1")
