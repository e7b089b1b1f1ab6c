"""The history against the plainest way of working out the same from a list of verdicts."""

import sqlite3
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linewarden.console.history import History
from linewarden.console.search import Search, count, find, tags_like
from linewarden.console.tallies import STEPS, read_figures, read_rates
from linewarden.console.terms import Term, round_up, state_of
from linewarden.console.thresholds import Scored, changed, scored_checks, scores
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.quality.reviews import Review
from support.parts import overruling, passed, rejected

AWKWARD = [
    "",
    "a",
    "A",
    "a%",
    "_",
    "'; DROP TABLE parts; --",
    '"',
    "../..",
    "瓶子",
    "a\0b",
    "7",
    "07",
]
SURFACE = Scored("", "top", "surface", 2.0)


@pytest.fixture
def history(tmp_path):
    with closing(History(tmp_path / "history.sqlite")) as history:
        yield history


def recent(make, *arguments, ago=0, **fields):
    made = make(*arguments, time=datetime.now(UTC), seconds=-ago, **fields)
    return made[0] if make is rejected else made


def scored(part_id, *each_score, **fields):
    """One check for each score, of which the first is `SURFACE`."""
    verdict = passed(part_id, **fields)
    view = verdict.views.add(name="top")
    for name, score in zip(("surface", "edge"), each_score, strict=False):
        outcome = v.OUTCOME_NOT_OK if score > 2 else v.OUTCOME_OK
        view.checks.add(name=name, score=score, threshold=2, outcome=outcome)
        verdict.outcome = max(verdict.outcome, outcome)
    return verdict


def review_of(verdict, mark, number=1, label=""):
    return Review.model_construct(
        line=verdict.line,
        part_id=verdict.part_id,
        attempt=verdict.attempt,
        decide_time=verdict.decide_time.ToDatetime(UTC),
        number=number,
        mark=mark,
        label=label,
    )


def file(history, *verdicts, first=1):
    with history.writing() as filing:
        for position, verdict in enumerate(verdicts, first):
            filing.add(f"ledger-{position}", verdict)


def verdicts_of(db, ids):
    blobs = dict(db.execute("SELECT id, verdict FROM parts"))
    return [v.Verdict.FromString(blobs[each]) for each in ids]


def listed(history, **search):
    with history.reading() as db:
        return verdicts_of(db, find(db, Search(lambda line: True, **search), 1000))


def figures(history, span="5m"):
    with history.reading() as db:
        return read_figures(db, span, time.time())["filler"]


def is_scratched(verdict):
    return verdict.outcome == v.OUTCOME_NOT_OK


@settings(max_examples=25)
@given(
    parts=st.lists(
        st.tuples(
            st.booleans(),
            st.sampled_from(["filler", "瓶"]),
            st.sampled_from(AWKWARD[1:]),
            st.dictionaries(st.sampled_from(["lot", "="]), st.sampled_from(AWKWARD[:4])),
        ),
        min_size=10,
        max_size=40,
    ),
    data=st.data(),
)
def test_pages_and_counts_are_those_of_a_plain_filter(tmp_path_factory, parts, data):
    verdicts = [
        (rejected(name, **fields)[0] if is_bad else passed(name, **fields))
        for at, (is_bad, line, name, tags) in enumerate(parts)
        for fields in [{"line": line, "tags": tags, "attempt": at, "seconds": at}]
    ]
    with closing(History(tmp_path_factory.mktemp("history") / "file")) as history:
        file(history, *data.draw(st.permutations(verdicts)))
        for _ in range(6):
            lines = data.draw(st.sampled_from([{"filler"}, {"filler", "瓶"}]))
            text = data.draw(st.just("") | st.sampled_from([*AWKWARD, "%"]))
            tags = dict(data.draw(st.sampled_from([each[3] for each in parts])))
            scratched = data.draw(st.booleans())
            terms = [Term("tag", value, key) for key, value in tags.items()]
            terms += [Term("defect", "scratch")] * scratched
            wanted = [
                each
                for each in reversed(verdicts)
                if each.line in lines and text in each.part_id
                if tags.items() <= dict(each.tags).items() and (is_scratched(each) or not scratched)
            ]
            search, found = {"lines": lines.__contains__, "terms": terms, "text": text}, []
            with history.reading() as db:
                while page := find(db, Search(**search, end=found[-1] if found else 2**62), 3):
                    found += page
                assert verdicts_of(db, found) == wanted
                assert +count(db, Search(**search)) == Counter(map(state_of, wanted))


def test_tags_are_found_by_the_start_of_their_value_and_only_on_the_given_lines(history):
    file(
        history,
        rejected("1", tags={"lot": "L12", "mould": "L1"})[0],
        passed("2", tags={"lot": "L12", "a=b": "%"}),
        passed("3", tags={"lot": "L13"}, line="other"),
    )
    with history.reading() as db:
        like = lambda text: tags_like(db, "filler".__eq__, text, 8)  # noqa: E731
        assert like("L1") == [("mould", "L1", 1, 1), ("lot", "L12", 2, 1)]
        assert like("lot = L1") == [("lot", "L12", 2, 1)]
        assert like("%") == [("a=b", "%", 1, 0)]
        assert like("L13") == []


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 0, 1)])
def test_a_provisional_reject_overrules_the_verdict_before_it_in_whatever_order(history, order):
    ok = recent(passed, tags={"lot": "L1"})
    verdicts = ok, overruling(ok)
    for index in order:
        file(history, verdicts[index], first=9 + index)  # so that one cursor is longer
    assert listed(history) == listed(history, terms=[Term("tag", "L1", "lot")]) == [verdicts[1]]
    assert figures(history).totals["outcome"] == {"not_decidable": 1}


def test_a_name_that_is_used_again_hides_no_earlier_part(history):
    first, second = rejected()[0], passed(seconds=90_000)
    file(history, first, second, overruling(second))
    assert listed(history) == [overruling(second), first]


def test_parts_of_one_microsecond_are_all_kept(history):
    file(history, *(passed(str(number)) for number in range(5)))
    assert [each.part_id for each in listed(history)] == list("43210")


def test_the_review_with_the_highest_number_stands_whenever_it_is_read(history):
    verdict = recent(rejected)
    with history.writing() as filing:
        filing.review(review_of(verdict, "confirm", 2, "dent"))
        filing.add("ledger-1", verdict)
        filing.review(review_of(verdict, "false_reject", 1))
    assert listed(history, review="confirm", terms=[Term("defect", "dent")]) == [verdict]
    assert figures(history).ranked("defect") == [("dent", 1)]
    with history.writing() as filing:
        filing.review(review_of(verdict, "false_reject", 3))
    assert listed(history, review="false_reject") == [verdict]
    assert listed(history, review="confirm") == listed(history, review="") == []
    assert figures(history).totals["review"] == {"false_reject": 1}
    assert figures(history).ranked("defect") == [("scratch", 1)]
    assert figures(history).totals["outcome"] == {"not_ok": 1}


def test_figures_leave_out_challenges_and_what_is_older_than_their_span(history):
    oks = [recent(passed, f"ok-{ms}", elapsed_ms=ms) for ms in range(1, 100)]
    challenge = {"tags": {"challenge": "chip"}}
    challenges = recent(rejected, "c1", **challenge), recent(passed, "c2", **challenge)
    old = recent(rejected, "old", ago=1800)
    file(history, *oks, recent(rejected, elapsed_ms=1000), old, *challenges)
    now, hour = figures(history), figures(history, "1h")
    assert {name: sum(slots) for name, slots in now.slots.items()} == {
        "ok": 99,
        "not_ok": 1,
        "not_decidable": 0,
    }
    assert now.ranked("defect") == [("scratch", 1)] and hour.ranked("defect") == [("scratch", 2)]
    assert now.totals["challenge"] == {"caught": 1, "passed": 1}
    assert 50 <= now.latency_ms(0.5) <= 52.5 and 99 <= now.latency_ms(0.99) <= 104


def test_the_rate_of_a_line_that_has_just_started_is_not_diluted(history):
    start = time.time() // 5 * 5
    at = datetime.fromtimestamp(start, UTC)
    file(history, *(passed(str(n), time=at, seconds=n / 2) for n in range(40)))
    with history.reading() as db:
        assert read_rates(db, start + 20) == {"filler": 120}
        assert read_rates(db, start + 200) == {}


def test_a_flood_of_ok_parts_pushes_out_no_reject_and_leaves_the_figures_whole(history):
    oks = [recent(passed, str(n), ago=30 - n, tags={"n": str(n)}) for n in range(20)]
    reject = recent(rejected, ago=40)
    file(history, reject, *oks)
    with history.writing() as filing:
        filing.review(review_of(oks[0], "escape"))
        while filing.trim(5, 0, 4):
            pass
    assert listed(history) == [*oks[:-6:-1], oks[0], reject]
    assert sum(figures(history).slots["ok"]) == 20
    with history.writing() as filing:
        filing.trim(5, time.time() + 1, 100)
        for table in ("parts", "postings"):
            assert not filing.db.execute(f"SELECT * FROM {table}").fetchall()
    with history.reading() as db:
        assert not db.execute("SELECT * FROM terms").fetchall()
        assert not db.execute("SELECT * FROM lines").fetchall()
        assert {step for (step,) in db.execute("SELECT step FROM tallies")} == {*STEPS.values()}


@given(st.floats(1e-6, 1e6), st.integers(100, 999), st.integers(-6, 3))
def test_rounding_a_score_changes_no_outcome_at_a_threshold_of_three_digits(score, digits, power):
    for threshold in (float(f"{digits}e{power}"), float(f"{score:.3g}")):
        assert (round_up(score) <= threshold) == (score <= threshold)
        assert round_up(threshold) == threshold


def test_another_threshold_changes_only_parts_that_no_other_check_rejects(history):
    each = {"low": (1, 1), "near": (1.96, 1), "over": (2.5, 1), "far": (2.501, 1), "both": (2.1, 3)}
    challenge = scored("challenge", 2.2, tags={"challenge": "yes"})
    file(history, *(scored(name, *two) for name, two in each.items()), challenge)
    with history.reading() as db:
        assert scored_checks(db, "filler")[SURFACE] == 5 and not scored_checks(db, "other")
        assert sorted(scores(db, "filler", SURFACE)) == [
            (1, "passed", "", 1),
            (1.96, "passed", "", 1),
            (2.1, "held", "", 1),
            (2.5, "failed", "", 1),
            (2.51, "failed", "", 1),
        ]
        for threshold, names in {1.96: [], 1.95: ["near"], 2.0: [], 2.5: ["over"]}.items():
            ids = changed(db, "filler", SURFACE, threshold, 10)
            assert [verdict.part_id for verdict in verdicts_of(db, ids)] == names


def test_a_score_that_is_not_a_number_is_filed_without_it(history):
    verdict = scored("nan", float("nan"), float("inf"))
    file(history, verdict)
    with history.reading() as db:
        assert count(db, Search(lambda line: True)).total() == 1 and not scored_checks(db, "filler")


@pytest.mark.parametrize("damage", ["format", "garbage"])
def test_a_file_that_cannot_be_used_is_built_again(tmp_path, damage):
    path = tmp_path / "history.sqlite"
    with closing(History(path)) as history:
        file(history, passed("old"))
    if damage == "format":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        path.write_bytes(b"not a database" * 1000)
    with closing(History(path)) as history:
        file(history, passed("new"))
        assert [each.part_id for each in listed(history)] == ["new"]
