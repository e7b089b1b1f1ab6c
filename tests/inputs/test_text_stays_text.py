"""Part ids, lines, tags and labels that look like paths, markup, formulas or terminal codes."""

import io
import json
import logging
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from linewarden.contract.verdicts import to_json
from linewarden.datasets import describe_data_set, open_data_set
from linewarden.observe.logs import TextFormatter
from linewarden.preprocess.decode import encode_png
from support.in_process import run_here
from support.labels import SET, photo, write
from support.servers import archived, running
from support.toy import bad_png
from support.toy_classes import CLASSES, RED, scene, toy_class_recipe

TEXTS = [
    "../../../up",
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "=cmd|'/c calc'!A1",
    "{{ 7 * 7 }} %s [/bold]",
    "two\nERROR lines\u2028or\x85three",
    "\x1b[2J\x9b31m\u202egnp.KO",
]
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def label_with_each(content):
    for number, text in enumerate(TEXTS * 2):
        shapes = [{"label": text, "points": [[40, 20], [56, 36]]}]
        name = f"{number} {text.replace('/', '')}"
        content(f"{name}.png")
        write(f"{name}.json", json.dumps({"shapes": shapes}))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def test_in_keys_json_and_logs(recipe, tmp_path, connect, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG, "linewarden")
    log = io.StringIO()
    handler = logging.StreamHandler(log)
    handler.setFormatter(TextFormatter("serve"))
    monkeypatch.setattr(logging.getLogger("linewarden"), "handlers", [handler])
    data = tmp_path / "a/b/c/data"
    with running([recipe], data) as address:
        verdicts = [connect(address, line=x).inspect(bad_png(), x, tags={x: x}) for x in TEXTS]
        assert [archived(data, verdict)[0] for verdict in verdicts] == verdicts

    for text, verdict in zip(TEXTS, verdicts, strict=True):
        assert re.fullmatch(
            r"rejects/v1/line=[\w%.-]+/date=[\d-]+/\d[\w.-]+", verdict.archive_location
        )
        (line,) = to_json(verdict).splitlines()
        assert not CONTROLS.search(line.replace("\u202e", ""))  # which is plain text to a parser
        assert [json.loads(line)[key] for key in ("line", "part_id")] == [text, text]
    assert all(file.is_relative_to(data) for file in tmp_path.rglob("*") if file.is_file())
    assert TEXTS[1] in log.getvalue()
    assert not (CONTROLS.search(log.getvalue()) or "\nERROR" in log.getvalue())


def test_on_the_terminal_and_in_the_report():
    toy_class_recipe(Path("recipe"), "detect")
    label_with_each(lambda name: write(name, encode_png(scene((RED, 40, 20, 16, 16)))))

    inspected = run_here("inspect", "recipe", SET, "--overlays", "out")
    evaluated = run_here("evaluate", "recipe", SET, "--report", "out/report.html")
    figures = json.loads(run_here("evaluate", "recipe", SET, "--json").stdout)

    for output in (inspected.output, evaluated.output):
        assert not CONTROLS.search(output)
        assert "\nERROR" not in output
        assert "bold]" in output
    assert {each["label"] for each in figures["classes"]} == set(TEXTS)
    assert len(list(Path("out").iterdir())) == 2 * len(TEXTS) + 1
    page = Page(Path("out/report.html").read_text())
    assert "script" not in page.tags
    assert "onerror" not in page.attributes
    assert all(text in page.text for text in TEXTS)


def test_as_classes_to_train_on_and_in_a_recipe(monkeypatch):
    label_with_each(photo)
    found = open_data_set(SET)
    assert set(found.classes) == set(TEXTS)
    assert "\nERROR" not in describe_data_set(found)

    for names in (TEXTS[:3], TEXTS[3:6], [TEXTS[6], "null", "<<"]):
        monkeypatch.setitem(CLASSES, "detect", names)
        recipe = toy_class_recipe(Path("recipe"), "detect", classes={name: {} for name in names})
        assert list(recipe.spec.views["top"].checks["surface"].classes) == names
