"""Each check fails once real evidence is doctored to break its promise."""

import subprocess
import sys
from copy import copy
from dataclasses import replace
from pathlib import Path

import pytest

from chaos.checker import CHECKS, Case, calls_to_living_gateways, is_deserved
from chaos.evidence import Entry, Name
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_CONFLICTING_VIEWS,
    CAUSE_NO_WORKER,
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
)


def changed(verdict, **fields):
    verdict = copy(verdict)
    for name, value in fields.items():
        setattr(verdict, name, value)
    return verdict


class Doctor:
    """A copy of the evidence, and a patient: the one call of a part that was judged rightly."""

    def __init__(self, evidence, truth):
        case = Case(evidence)
        self.call = next(
            call
            for call in calls_to_living_gateways(evidence)
            if call.part.truth == truth and is_deserved(call) and not call.verdict.provisional
            if case.calls[call.part.name] == [call] and not call.streamed
        )
        self.name, self.verdict = self.call.part.name, self.call.verdict
        lists = "calls", "outages", "ledger", "objects", "index"
        self.evidence = replace(evidence, **{name: copy(getattr(evidence, name)) for name in lists})

    def finds(self, title):
        return "\n".join(CHECKS[title](Case(self.evidence)))

    def tell(self, **fields):
        calls = self.evidence.calls
        calls[calls.index(self.call)] = replace(self.call, **fields)

    def tell_again(self, after, **fields):
        """Another call, this many seconds after the first had ended."""
        sent = self.call.ended + after
        self.evidence.calls.append(replace(self.call, sent=sent, ended=sent + 0.1, **fields))

    def record(self, *verdicts, after=0):
        """These, in place of what the ledger has for the name."""
        ledger = self.evidence.ledger
        ledger[:] = [entry for entry in ledger if Name.of(entry.verdict) != self.name]
        ledger += [Entry(verdict, self.call.ended + after) for verdict in verdicts]

    def overrule(self):
        """As promise 3 allows: the other gateway rejects a retry at 1 s, and merges that at 5 s."""
        reject = changed(self.verdict, outcome=OUTCOME_NOT_DECIDABLE, provisional=True)
        self.tell_again(1, gateway=1 - self.call.gateway, verdict=reject)
        self.record(reject, after=5)
        return reject

    def key(self, file=None):
        return f"{self.verdict.archive_location}/{file or self.verdict.views[0].frame.archive_file}"

    def row(self):
        names = self.name._asdict().items()
        return next(row for row in self.evidence.index if names <= row.items())


@pytest.mark.ray
@pytest.mark.slow
class TestDoctored:
    @pytest.fixture
    def good(self, runs):
        return Doctor(runs.honest, "good")

    @pytest.fixture
    def bad(self, runs):
        return Doctor(runs.honest, "bad")

    @pytest.fixture
    def broken(self, runs):
        return Doctor(runs.honest, "broken")

    @pytest.mark.parametrize("truth", ["bad", "broken", "incomplete"])
    def test_an_ok_for_a_part_that_is_not_good(self, runs, truth):
        doctor = Doctor(runs.honest, truth)
        ok = changed(doctor.verdict, outcome=OUTCOME_OK)
        doctor.tell(verdict=ok)
        assert "did not earn" in doctor.finds("bad parts passed")
        doctor.record(ok)
        assert "no part earned" in doctor.finds("bad parts passed")

    def test_an_ok_that_other_good_pixels_inherit(self, good):
        frames = {view: data[::-1] for view, data in good.call.part.frames.items()}
        good.tell_again(1, part=replace(good.call.part, frames=frames))
        assert "did not earn" in good.finds("bad parts passed")

    def test_a_verdict_that_the_ledger_lost_or_altered(self, good):
        good.record()
        assert "no verdict" in good.finds("answers off the record")
        good.record(changed(good.verdict, recipe_version="another"))
        assert "kept" in good.finds("answers off the record")

    def test_a_provisional_that_was_never_merged(self, good):
        good.overrule()
        good.record(good.verdict)
        assert "told provisional" in good.finds("answers off the record")

    def test_what_promise_3_allows_is_no_breach(self, good):
        reject = good.overrule()
        good.tell_again(2)
        good.tell_again(3, verdict=changed(reject, reason="the first gateway's own"))
        assert not good.finds("conflicting verdicts") + good.finds("answers off the record")

    def test_an_ok_after_the_reject_was_merged(self, good):
        good.overrule()
        good.tell_again(6)
        assert "after a provisional was merged" in good.finds("conflicting verdicts")

    def test_an_ok_from_the_gateway_that_has_the_reject(self, good):
        good.overrule()
        good.tell_again(2, gateway=1 - good.call.gateway)
        assert "went back on" in good.finds("conflicting verdicts")

    def test_a_provisional_that_nobody_was_told(self, good):
        good.overrule()
        good.evidence.calls.pop()
        assert "none with the provisional" in good.finds("conflicting verdicts")

    def test_a_provisional_ok(self, good):
        good.tell(verdict=changed(good.verdict, provisional=True))
        assert "provisional OUTCOME_OK" in good.finds("conflicting verdicts")

    def test_two_firm_verdicts_even_if_both_were_overruled(self, good):
        good.overrule()
        good.tell_again(2, verdict=changed(good.verdict, outcome=OUTCOME_NOT_OK))
        assert "neither was provisional" in good.finds("conflicting verdicts")

    def test_a_name_twice_in_the_ledger_or_never_sent(self, good):
        good.record(good.verdict, good.verdict)
        assert "second verdict" in good.finds("conflicting verdicts")
        good.evidence.calls.remove(good.call)
        assert "never sent" in good.finds("conflicting verdicts")

    @pytest.mark.parametrize(("truth", "kind"), [("bad", "NOT_OK"), ("broken", "other")])
    def test_a_folder_that_is_not_whole(self, runs, truth, kind):
        doctor, title = Doctor(runs.honest, truth), f"{kind} parts missing frames"
        objects = doctor.evidence.objects
        objects[doctor.key()] += b"\0"
        assert "lacks the bytes" in doctor.finds(title)
        del objects[doctor.key()]
        assert "lacks the bytes" in doctor.finds(title)
        file = doctor.key("verdict.json")
        objects[file] = objects[file].replace(b'"attempt": ', b'"attempt": 1', 1)
        assert "verdict.json" in doctor.finds(title)
        del objects[file]
        assert "verdict.json" in doctor.finds(title)

    def test_an_overruled_not_ok_still_needs_its_frames(self, bad):
        bad.overrule()
        del bad.evidence.objects[bad.key()]
        assert "lacks the bytes" in bad.finds("NOT_OK parts missing frames")

    def test_a_not_ok_that_admits_to_lost_frames(self, bad):
        verdict = copy(bad.verdict)
        verdict.frames_not_kept.append("top")
        bad.record(verdict)
        assert "itself lacks frames" in bad.finds("NOT_OK parts missing frames")

    def test_a_reject_that_hides_its_lost_frames(self, broken):
        broken.record(changed(broken.verdict, archive_location=""))
        assert "no place in the archive" in broken.finds("other parts missing frames")
        verdict = copy(broken.verdict)
        verdict.views[0].ClearField("frame")
        broken.record(verdict)
        assert "the views that came" in broken.finds("other parts missing frames")

    def test_a_streamed_view_that_the_record_leaves_out(self, broken):
        broken.tell(streamed=True, sent=broken.call.sent - broken.evidence.limit_s)
        verdict = copy(broken.verdict)
        verdict.views[0].ClearField("frame")
        broken.record(verdict)
        broken.evidence.outages.clear()
        assert f"{broken.name}: the record lacks" in broken.finds("other parts missing frames")

    def test_a_row_that_is_missing_or_outdone(self, bad):
        row, index = bad.row(), bad.evidence.index
        index.append(row | {"cursor": "", "outcome": "OK"})
        assert not bad.finds("index rows astray")
        index[-1]["cursor"] = row["cursor"] + "0"
        assert "its row is not" in bad.finds("index rows astray")
        index[:] = [other for other in index if other["part_id"] != bad.name.part_id]
        assert "only the ledger" in bad.finds("index rows astray")

    def test_a_late_answer(self, good):
        good.tell(sent=good.call.ended - good.evidence.limit_s - 0.01)
        assert "took" in good.finds("answers late or missing")

    @pytest.mark.parametrize("error", ["UNAVAILABLE", "DEADLINE_EXCEEDED", "ALREADY_EXISTS"])
    def test_an_error_from_a_living_gateway(self, good, error):
        good.tell(verdict=None, error=error)
        assert error in good.finds("answers late or missing")

    def test_one_gateways_fault_does_not_excuse_the_other(self, good):
        outages = good.evidence.outages
        outages[:] = [replace(o, gateway=1) if o.gateway == 0 else o for o in outages]
        assert "gateway 0 answered UNAVAILABLE" in good.finds("answers late or missing")

    @pytest.mark.parametrize("recovery", ["passing", "archived"])
    def test_a_fault_that_lasts(self, good, recovery):
        outages = good.evidence.outages
        outages[0] = replace(outages[0], **{recovery: None})
        assert good.finds("faults not recovered") == outages[0].fault

    def test_a_good_part_that_is_blamed(self, good):
        good.tell_again(1, verdict=changed(good.verdict, outcome=OUTCOME_NOT_OK))
        assert "found defective" in good.finds("parts misjudged")
        good.tell(verdict=changed(good.verdict, cause=CAUSE_CONFLICTING_VIEWS))
        assert "its own retry" in good.finds("parts misjudged")

    def test_a_plant_that_rejects_everything_or_was_sent_nothing(self, good):
        calls = good.evidence.calls
        reject = changed(good.verdict, outcome=OUTCOME_NOT_DECIDABLE, cause=CAUSE_NO_WORKER)
        calls[:] = [replace(call, verdict=reject) for call in calls]
        assert good.finds("parts misjudged").count("between faults, 0 of") == 4
        calls.clear()
        assert good.finds("parts misjudged").count("0 of 0") == 4


def test_the_checker_loads_nothing_of_the_plant_but_its_messages():
    script = "import sys, chaos.checker; print(*sys.modules)"
    command, tests = [sys.executable, "-c", script], Path(__file__).parents[1]
    loaded = subprocess.check_output(command, cwd=tests, text=True).split()
    ours = {name for name in loaded if name.startswith("linewarden.")}
    assert {name for name in ours if ".contract.v1" not in name} == {"linewarden.contract"}
