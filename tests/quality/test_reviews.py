import pytest

from linewarden.archive.layout import REVIEWS
from linewarden.archive.store import FolderStore
from linewarden.contract.errors import InputError
from linewarden.quality.reviews import Reviews, add_review, history, truth
from support.archives import DAY
from support.parts import bucket, overruling, passed, rejected


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path)


@pytest.mark.parametrize("where", ["folder", "bucket"])
def test_reviews_add_up_and_the_latest_stands(where, store, request):
    store = store if where == "folder" else bucket(request.getfixturevalue("real_minio"))
    verdict, _ = rejected("../<b>=零", line="../ %2F")
    later = passed("later", seconds=DAY)

    first = add_review(store, verdict, "confirm", "ana", note="=1+1\n'零'", label=" chip ")
    second = add_review(store, verdict, "false_reject", "ben")
    other = add_review(store, later, "escape", "ana")

    assert history(store, verdict) == [first, second]
    assert (first.note, first.label, first.by, second.number) == ("=1+1\n'零'", "chip", "ana", 2)
    assert Reviews(store).of(verdict) == second
    assert Reviews(store).of(later) == other


def test_a_name_that_is_used_again_has_no_review(store):
    add_review(store, passed(), "confirm", "ana")

    assert [Reviews(store).of(v) for v in (passed(seconds=1), passed(attempt=1))] == [None, None]


@pytest.mark.parametrize(
    ("verdict", "mark", "fields", "reason"),
    [
        (passed(), "false_reject", {}, "confirm or escape"),
        (rejected()[0], "escape", {}, "confirm or false_reject"),
        (passed(), "confirm", {"by": ""}, "by"),
        (passed(), "confirm", {"note": "x" * 2001}, "note"),
        (passed(), "confirm", {"label": "\ud800"}, "label"),
    ],
)
def test_a_review_that_makes_no_sense_is_refused(store, verdict, mark, fields, reason):
    with pytest.raises(InputError, match=reason):
        add_review(store, verdict, mark, **{"by": "ana"} | fields)
    assert not store.keys(REVIEWS)


@pytest.mark.parametrize(
    ("verdict", "mark", "known"),
    [
        (passed(), None, None),
        (passed(), "confirm", "good"),
        (passed(), "escape", "bad"),
        (rejected()[0], "confirm", "bad"),
        (rejected()[0], "false_reject", "good"),
        (overruling(passed()), "confirm", None),
        (passed(tags={"challenge": "chip"}), None, "bad"),
        (rejected(tags={"challenge": "chip"})[0], "false_reject", "bad"),
    ],
)
def test_what_is_known_of_a_part(store, verdict, mark, known):
    assert truth(verdict, mark and add_review(store, verdict, mark, "ana")) == known
