import csv
import json
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from linewarden.archive.layout import SAMPLES, SHADOW_PARTS, assign_location, write_part
from linewarden.contract.errors import InputError
from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels
from linewarden.datasets import names, open_data_set
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import decode, encode_png, read_image
from linewarden.quality.labels import defect_class
from linewarden.quality.reviews import add_review
from support.archives import DAY, Planted, Served, judged
from support.in_process import run_here
from support.parts import overruling, passed, rejected
from support.toy import bad_image, bad_png, good_image, good_png
from support.toy_classes import BLUE, RED, scene, toy_class_recipe


@pytest.fixture(scope="module")
def inspector(recipe):
    return Inspector(recipe)


@pytest.fixture
def site(tmp_path):
    return Served(tmp_path / "data")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def review(site, marked):
    """Archives each part, and gives it its review: a mark, and maybe a label."""
    site.add(*(part for part, *_ in marked))
    for (verdict, _), mark, *label in marked:
        if mark:
            add_review(site.store, verdict, mark, "ana", label="".join(label))


def export(site, out, *options):
    result = run_here("archive", "export", site.folder, "--out", out, *options)
    assert result.exit_code == 0, result.output
    return result.stdout


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as text:
        return list(csv.DictReader(text))


def folders(out):
    """Of each part's photo."""
    assert all((out / row["file"]).is_file() for row in rows(out / "parts.csv"))
    return {row["part_id"]: row["file"].rpartition("/")[0] for row in rows(out / "parts.csv")}


def ids(paths):
    return sorted(path.name.split("-")[0] for path in paths)


@pytest.fixture
def mixed(site, inspector):
    blank = encode_png(np.zeros_like(good_image()))
    review(
        site,
        [
            (judged(inspector, bad_png(1), "false"), "false_reject"),
            (judged(inspector, good_png(2), "right"), "confirm"),
            (judged(inspector, good_png(3), "escape"), "escape"),
            (judged(inspector, bad_png(4), "confirmed"), "confirm"),
            (judged(inspector, bad_png(5), "named"), "confirm", "../OK"),
            (judged(inspector, good_png(6), "sample"), None),
            (judged(inspector, bad_png(7), "reject"), None),
            (judged(inspector, blank, "blank"), "false_reject"),
            (judged(inspector, good_png(8), "challenge", challenge="chip"), "confirm"),
        ],
    )
    return site


def test_reviews_give_the_labels_and_nothing_else_does(mixed, out):
    assert "--model-labels" in export(mixed, out)

    assert folders(out) == {
        "false": "train/good",
        "right": "train/good",
        "escape": "train/defect",
        "confirmed": "train/anomaly",
        "named": "train/defect-OK",
        "sample": "unlabelled/unreviewed-OK",
        "reject": "unlabelled/unreviewed-rejects",
        "blank": "unlabelled/NOT_DECIDABLE",
        "challenge": "unlabelled/challenge",
    }
    assert next(out.glob("train/good/false-*.png")).read_bytes() == bad_png(1)
    assert [path.name for path in out.parent.iterdir() if path.name.startswith(".")] == []


@pytest.mark.parametrize("kind", ["folders", "coco"])
def test_train_takes_only_the_good_parts_for_good(mixed, out, kind):
    export(mixed, out, "--format", kind)

    assert ids(open_data_set(out, "good").good) == ["false", "right"]
    with pytest.raises(InputError, match="no good photos"):
        open_data_set(out / "unlabelled/unreviewed-rejects")


@pytest.mark.parametrize("kind", ["folders", "coco"])
@pytest.mark.parametrize("mark", ["none", "escape"])
def test_train_finds_no_good_part_where_nobody_saw_one(mixed, out, kind, mark):
    export(mixed, out, "--format", kind, "--review", mark)

    with pytest.raises(InputError, match=r"no (good )?photos"):
        open_data_set(out)


def test_the_models_word_is_taken_when_asked_and_named_as_such(mixed, out):
    assert "model-labelled" in export(mixed, out, "--model-labels")

    sources = {row["part_id"]: row["source_of_label"] for row in rows(out / "parts.csv")}
    assert [part for part in sorted(sources) if sources[part] == "model"] == ["reject", "sample"]
    assert ids(open_data_set(out, "good").good) == ["false", "right", "sample"]


MISLEADING = ["0_Good", "lot7", "test", "masks", "良品", "..", "free 100", "burr at 100"]


@given(st.text(max_size=64) | st.sampled_from(MISLEADING))
@example("free 100")
@example("burr at 100")
def test_no_label_names_a_folder_that_is_good_or_out_of_place(label):
    name = defect_class(label)

    assert not (names.is_good(name) or names.is_lot(name))
    assert not (names.split_of(name) or name in names.MASKS)
    assert 0 < len(name.encode()) < 255
    assert all(unicodedata.category(letter)[0] in "LMN" or letter in "_-" for letter in name)


@pytest.mark.parametrize("label", ["खरोंच", "รอยขีดข่วน", "划痕", "éclat", "cold_weld-2"])
def test_a_label_keeps_its_letters_in_any_script(label):
    assert defect_class(label) == label


def test_coco_has_the_models_boxes_and_lists_no_bad_photo_without_one(site, out, tmp_path):
    detector = Inspector(toy_class_recipe(tmp_path / "r", "detect", classes={"bolt": {"count": 1}}))

    def photo(n, *things):
        return encode_png(scene((BLUE, 16 * n, 64, 16, 16), *things))

    scratch = RED, 32, 16, 16, 16
    marked = [(judged(detector, photo(n, scratch), f"bad{n}"), "confirm") for n in range(4)]
    marked += [(judged(detector, photo(4, scratch), "false"), "false_reject")]
    review(site, [*marked, (judged(detector, photo(5), "escape"), "escape")])

    assert "1 bad photo" in export(site, out, "--format", "coco")

    coco = json.loads((out / "train/annotations.json").read_text())
    assert {each["attributes"]["source"] for each in coco["annotations"]} == {"model-labelled"}
    data = open_data_set(out)
    boxes = {
        ids([each.path])[0]: {
            data.classes[label]: box.tolist()
            for label, box in zip(each.labels, each.boxes, strict=True)
        }
        for each in (*data.train, *data.validation)
    }
    assert sorted(boxes) == ["bad0", "bad1", "bad2", "bad3", "false"]
    assert boxes["bad1"] == {"scratch": [32, 16, 48, 32], "bolt": [16, 64, 32, 80]}
    assert boxes["false"] == {"bolt": [64, 64, 80, 80]}


def test_raw_frames_become_photos_of_the_same_pixels(site, out):
    pixels = np.random.default_rng(0).integers(0, 4096, (24, 32), "<u2").tobytes()
    declared = {
        "padded": {"format": frame_pb2.PIXEL_FORMAT_BGR8, "width": 20, "stride": 64},
        "bayer": {"format": frame_pb2.PIXEL_FORMAT_BAYER_RG8, "width": 64},
        "twelve": {"format": frame_pb2.PIXEL_FORMAT_MONO16, "width": 32, "significant_bits": 12},
        "undeclared": {"format": frame_pb2.PIXEL_FORMAT_MONO16, "width": 32},
        "wrong": {"format": frame_pb2.PIXEL_FORMAT_MONO8, "width": 5},
    }
    frames = {k: Frame(raw=RawPixels(height=24, data=pixels, **v)) for k, v in declared.items()}
    review(site, [(rejected(name, frame), "false_reject") for name, frame in frames.items()])

    assert "no frame to save: 1 part" in export(site, out, "--format", "coco")

    photos = list(out.glob("train/good/*.png"))
    assert len(photos) == 4
    for photo in photos:
        assert np.array_equal(read_image(photo, 12), decode(frames[ids([photo])[0]], 12))


def test_each_view_of_each_recipe_is_a_data_set(site, out, inspector, pair):
    both, views = Inspector(pair), {"top": bad_image(), "side": good_image()}
    review(
        site,
        [
            (judged(inspector, bad_png(), "single"), "false_reject"),
            (judged(both, views, "false"), "false_reject"),
            (judged(both, views, "bad"), "confirm"),
            (judged(both, dict.fromkeys(views, good_image()), "escape"), "escape"),
        ],
    )

    export(site, out)

    assert folders(out / "recipe=toy") == {"single": "train/good"}
    alike = {"false": "train/good", "escape": "train/defect"}
    assert folders(out / "recipe=pair/view=top") == alike | {"bad": "train/anomaly"}
    assert folders(out / "recipe=pair/view=side") == alike | {"bad": "unlabelled/other-views"}
    assert ids(open_data_set(out / "recipe=pair/view=side").good) == ["false"]
    with pytest.raises(InputError):
        open_data_set(out)


def test_a_part_that_only_a_candidate_kept_is_taken_once_it_is_reviewed(site, out, inspector):
    site.add(rejected())
    for name in ("unreviewed", "escape"):
        verdict, frames = judged(inspector, good_png(), name)
        verdict.archive_location = verdict.archive_location.replace(SAMPLES, SHADOW_PARTS)
        write_part(site.store, verdict, frames)
    add_review(site.store, verdict, "escape", "ana")

    export(site, out, "--model-labels")

    assert folders(out) == {"A7": "train/scratch", "escape": "train/defect"}


@pytest.mark.parametrize("size", [Served, Planted])
def test_an_overruled_ok_is_left_out(size, tmp_path, out, inspector):
    site, (sample, frames) = size(tmp_path / "data"), judged(inspector, good_png(), "A7")
    reject = overruling(sample)
    reject.decide_time.nanos += 1000
    assign_location(reject, frames)
    site.add((sample, frames))
    site.add((reject, frames))

    export(site, out, "--model-labels")
    export(site, tmp_path / "all.csv")

    for table in (out / "parts.csv", tmp_path / "all.csv"):
        assert [row["outcome"] for row in rows(table)] == ["NOT_DECIDABLE"]


@pytest.mark.parametrize("size", [Served, Planted])
def test_a_table_has_every_verdict_that_the_filters_take(size, tmp_path):
    site, file = size(tmp_path / "data"), tmp_path / "verdicts.csv"
    site.add((passed("ok"), {}), rejected("other", line="capper"))
    review(
        site,
        [(rejected("next", seconds=DAY), "confirm"), (rejected("last", seconds=2 * DAY), None)],
    )

    def taken(*options):
        export(site, file, *options)
        return sorted(row["part_id"] for row in rows(file))

    assert taken() == ["last", "next", "ok", "other"]
    assert taken("--line", "capper") == ["other"]
    assert taken("--since", "2027-03-05", "--until", "2027-03-05") == ["next"]
    assert taken("--since", "2027-03-05T13:00:01+01:00") == ["last"]
    assert taken("--outcome", "ok") == ["ok"]
    assert taken("--review", "none", "--outcome", "NOT_OK") == ["last", "other"]
    assert taken("--review", "confirm", "--recipe", "toy") == ["next"]
    with pytest.raises(InputError, match="nothing in the archive matches"):
        taken("--line", "absent")
    assert len(rows(file)) == 1


def test_text_stays_text(site, out, tmp_path):
    texts = [
        "=cmd|'/c x'!A1",
        " +1",
        "-../../零件",
        "@a",
        "'quoted",
        '<script>"a",\r\nb',
        "x" * 4096,
    ]
    parts = [
        rejected(text, line="=line", seconds=n, tags={"=k": text}) for n, text in enumerate(texts)
    ]
    site.add(*parts)
    add_review(site.store, parts[0][0], "confirm", "@ana", note="=1+1", label="=/bin/sh")

    export(site, out)
    export(site, tmp_path / "verdicts.parquet")

    cells = rows(out / "parts.csv")
    assert [row["part_id"] for row in cells] == [f"'{text}" for text in texts[:5]] + texts[5:]
    assert not any(cell.startswith(tuple("=+-@")) for row in cells for cell in row.values())
    assert [json.loads(row["tags"])["=k"] for row in cells] == texts
    assert cells[0]["file"].startswith("train/bin_sh/cmd_c_x_A1-")
    assert cells[2]["file"].startswith("unlabelled/unreviewed-rejects/零件-")
    table = pq.read_table(tmp_path / "verdicts.parquet").to_pylist()
    assert [row["part_id"] for row in table] == texts
    assert table[0] == table[0] | {
        "decide_time": datetime(2027, 3, 4, 12, tzinfo=UTC),
        "score": 3,
        "defects": ["scratch"],
        "review_note": "=1+1",
        "truth": "bad",
    }


def test_what_is_damaged_is_named_and_left_out(site, out):
    parts = [rejected(name) for name in ("whole", "frame", "review")]
    review(site, [(part, "confirm") for part in parts[1:]] + [(parts[0], None)])
    (site.root / parts[1][0].archive_location / "0-top.png").write_bytes(good_png())
    for file in site.root.glob("reviews/**/*.json"):
        if '"review"' in file.read_text():
            file.write_text(file.read_text().replace("confirm", "false_reject"))

    result = run_here("archive", "export", site.folder, "--out", out)

    assert (result.exit_code, result.stderr.count("was altered")) == (1, 2)
    assert list(folders(out)) == ["whole"]


@pytest.mark.parametrize("kind", ["folders", "csv", "parquet"])
@pytest.mark.parametrize("name", ["", "ledger.sqlite"])
def test_what_is_no_earlier_table_is_not_written_over(site, kind, name):
    site.add(rejected())

    with pytest.raises(InputError, match="in the way"):
        export(site, site.folder / name, "--format", kind)


def test_an_empty_folder_is_filled_and_not_replaced(site, out, monkeypatch):
    site.add(rejected())
    out.mkdir()
    monkeypatch.chdir(out)

    export(site, ".")

    assert sorted(path.name for path in Path().iterdir()) == ["parts.csv", "train", "unlabelled"]


def test_train_reads_the_boxes_however_many_photos_are_unlabelled(site, out, inspector):
    parts = [judged(inspector, bad_png(n), str(n)) for n in range(12)]
    review(site, [(part, "confirm" if n < 3 else None) for n, part in enumerate(parts)])

    export(site, out, "--format", "coco")

    data = open_data_set(out)
    assert (data.kind, len(data.train + data.validation)) == ("boxes", 3)
