"""The quality loop from end to end, on the demo line, by the real commands and a real browser.

STORY_IN=up plays it against a plant, and STORY_PARTS sets how long the line runs undisturbed.
"""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import cycle, islice, takewhile

import pytest
from playwright.sync_api import expect

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.demo.factory import SLIPPED
from linewarden.demo.line import LINE, make_parts, photograph_good_parts
from linewarden.demo.render import USUAL
from linewarden.gateway.client import Client
from linewarden.recipe.load import load_recipe
from story.works import in_a_plant, linewarden, served
from support.browser import chromium, open_console, review_parts, strict_page
from support.waiting import eventually

NORMAL_PARTS = int(os.environ.get("STORY_PARTS", 10_000))
START = {"serve": served, "up": in_a_plant}[os.environ.get("STORY_IN", "serve")]

# Frames of 480x384, a small model, and a deadline that a busy machine keeps.
BEFORE, AFTER = (replace(station, scale=0.375) for station in (USUAL, SLIPPED))
TRAINING = "--name", "bottle-mouth", "--model", "anomaly", "--scale", 0.6, "--deadline-ms", 25_000


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_shift_of_light_is_noticed_reviewed_learnt_and_rolled_out(tmp_path):
    photograph_good_parts(tmp_path / "good", lambda: None, BEFORE)
    linewarden("train", tmp_path / "good", "--out", tmp_path / "first", *TRAINING)
    bottles = make_parts(series=7)
    before, after = (under(station, bottles) for station in (BEFORE, AFTER))

    with START(tmp_path / "first", tmp_path / "data") as works:
        a_sound_line_raises_no_alarm(works, before)
        shifted = the_shift_raises_one_within_200_parts(works, after)
        marked = the_operator_sees_it_and_reviews_the_rejects(works, shifted)
        candidate = export_and_training_give_a_candidate(works, marked, tmp_path)
        in_shadow_it_cures_false_rejects_and_lets_nothing_escape(works, after, candidate)
        it_is_promoted_under_load_with_no_part_dropped(works, after, candidate)

    assert not [a for a in works.answers if a.truth != "good" and a.verdict.outcome == OUTCOME_OK]


def a_sound_line_raises_no_alarm(works, parts):
    answers = works.send(islice(parts, NORMAL_PARTS))
    assert len({answer.verdict.views[0].frame.sha256 for answer in answers}) == NORMAL_PARTS
    assert not undecided(answers)
    assert works.metric("linewarden_alarms_raised_total") == {}
    watched = works.metric("linewarden_drift_ratio")
    assert watched.keys() >= {"score", "brightness", "sharpness", "x", "y"}


def the_shift_raises_one_within_200_parts(works, parts):
    answers = works.send(islice(parts, 200))
    assert works.metric("linewarden_alarm").keys() >= {"brightness", "score"}
    return answers


def the_operator_sees_it_and_reviews_the_rejects(works, answers):
    rejects = [answer for answer in answers if answer.verdict.outcome == OUTCOME_NOT_OK]
    rejects = sorted(rejects, key=lambda answer: answer.part.id)[:80]
    with chromium() as browser, strict_page(browser) as page:
        open_console(page, works.console)
        expect(page.locator(".alarm").filter(has_text="brightness fell from")).to_be_visible()
        review_parts(page, works.console, LINE, marks_for(rejects))
    return rejects


def export_and_training_give_a_candidate(works, marked, folder):
    photos, out = folder / "export", folder / "second"
    reviewed = "--review", "false_reject", "--review", "confirm"
    sent = {answer.part.photograph() for answer in false_rejects(marked)}

    def export_is_whole():  # the archive is a moment behind the line
        shutil.rmtree(photos, ignore_errors=True)
        linewarden("archive", "export", works.data, "--line", LINE, *reviewed, "--out", photos)
        return {path.read_bytes() for path in (photos / "train" / "good").iterdir()} == sent

    eventually(export_is_whole)
    linewarden("train", photos, "--out", out, *TRAINING)
    return load_recipe(out)


def in_shadow_it_cures_false_rejects_and_lets_nothing_escape(works, parts, candidate):
    works.command("shadow", "start", candidate.folder)
    answers = works.send([*islice(parts, 40), *challenges(islice(parts, 60))])
    assert candidate.version not in {answer.verdict.recipe_version for answer in answers}
    eventually(lambda: works.shadow_report()[1].get("compared") == len(answers), seconds=600)

    code, report = works.shadow_report()
    assert (code, report["false_rejects_cured"]) == (1, 0)  # nobody has said who is right
    disputed = {each["part_id"] for each in report["disagreements"]}
    with chromium() as browser, strict_page(browser) as page:
        marks = marks_for(answer for answer in answers if answer.part.id in disputed)
        review_parts(page, works.console, LINE, marks)

    code, report = works.shadow_report()
    assert (code, report["new_escapes"], report["challenges"]) == (0, 0, 60)
    fewer = report["false_rejects_cured"] - report["false_rejects_added"]
    assert fewer > 0.8 * len(false_rejects(answers))


def it_is_promoted_under_load_with_no_part_dropped(works, parts, candidate):
    stop, sent, start = threading.Event(), [], len(works.answers)

    def load():
        for part in takewhile(lambda _: not stop.is_set(), parts):
            sent.append(part.id)
            yield part

    with ThreadPoolExecutor(1) as pool:
        line = pool.submit(works.send, load())
        try:
            eventually(lambda: len(sent) > 50 or line.done())
            works.command("shadow", "promote")
            promoted_at = len(sent)
            eventually(lambda: len(sent) > promoted_at + 300 or line.done())
        finally:
            stop.set()
        line.result()

    answers = {answer.part.id: answer for answer in works.answers[start:]}
    assert sorted(answers) == sorted(sent)
    assert not undecided(answers.values())
    with Client(works.address, line=LINE) as client:
        assert all(client.get_verdict(part_id) == answers[part_id].verdict for part_id in sent)
    since = [answers[part_id] for part_id in sent[promoted_at:]]
    assert answers[sent[0]].verdict.recipe_version != candidate.version
    assert {answer.verdict.recipe_version for answer in since} == {candidate.version}
    assert len(false_rejects(since)) < 0.05 * len(since)
    assert works.metric("linewarden_alarm") == {}
    change = json.loads(works.command("recipes", "history", "--json").splitlines()[-1])
    assert (change["action"], change["version"]) == ("promote", candidate.version)
    assert change["who"] and change["time"]


def under(station, parts):
    return (replace(part, station=station) for part in parts)


def challenges(parts):
    for part, defect in zip(parts, cycle(["chip", "crack"])):
        yield replace(part, truth=defect, tags=part.tags | {"challenge": defect})


def marks_for(answers):
    """The operator knows what each part really is: by (whether it is good, whether it passed)."""
    marks = {(True, False): "false_reject", (False, True): "escape"}
    return {
        a.part.id: marks.get((a.truth == "good", a.verdict.outcome == OUTCOME_OK), "confirm")
        for a in answers
    }


def false_rejects(answers):
    return [a for a in answers if a.truth == "good" and a.verdict.outcome != OUTCOME_OK]


def undecided(answers):
    """Bottles that were not inspected in full. An empty belt never is."""
    bottles = (answer for answer in answers if answer.truth != "empty belt")
    return [answer for answer in bottles if answer.verdict.outcome == OUTCOME_NOT_DECIDABLE]
