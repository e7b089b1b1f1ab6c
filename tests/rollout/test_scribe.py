"""A candidate's results on their way to a store that fails, or fills."""

import asyncio
from types import SimpleNamespace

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


def test_a_challenge_does_not_wait_for_a_long_run_s_next_batch(tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(scribe, "time", clock)
    writer = record(FolderStore(tmp_path))
    clock.monotonic = lambda: 3600
    asyncio.run(writer.write())
    clock.monotonic = lambda: 3601

    for tags, is_due in ({}, False), ({"challenge": "chip"}, True):
        asyncio.run(writer.compared(Waiting("c1", *rejected(tags=tags)), passed()))
        assert writer.is_due == is_due


def test_only_a_known_defect_is_evidence_for_a_candidate(tmp_path):
    store = FolderStore(tmp_path)
    dust, chip = (Waiting("c1", *rejected(name)) for name in ("dust", "chip"))
    empty_belt = Waiting("c1", overruling(passed()), {})
    pairs = (dust, passed()), (chip, chip.verdict), (empty_belt, empty_belt.verdict)
    asyncio.run(record(store, *pairs).write())
    add_review(store, dust.verdict, "false_reject", "a test")
    add_review(store, empty_belt.verdict, "confirm", "a test")

    (doubt,) = shadow_report(store, "c1").doubts()
    assert "no known defect" in doubt
    add_review(store, chip.verdict, "confirm", "a test")
    assert shadow_report(store, "c1").doubts() == []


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
