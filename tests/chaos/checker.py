"""The promises, checked against a run's evidence. docs/faults.md gives each check in words."""

import math
from collections import defaultdict
from copy import copy
from hashlib import sha256

from google.protobuf.json_format import Parse

from chaos.evidence import Name
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_ARCHIVE_FULL,
    CAUSE_CONFLICTING_VIEWS,
    CAUSE_DEFECT,
    CAUSE_MISSING_VIEW,
    CAUSE_OVERLOADED,
    CAUSE_UNREADABLE_FRAME,
    CAUSE_UNSPECIFIED,
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
    Outcome,
    Verdict,
)

DESERVED = {
    "good": (OUTCOME_OK, CAUSE_UNSPECIFIED),
    "bad": (OUTCOME_NOT_OK, CAUSE_DEFECT),
    "broken": (OUTCOME_NOT_DECIDABLE, CAUSE_UNREADABLE_FRAME),
    "incomplete": (OUTCOME_NOT_DECIDABLE, CAUSE_MISSING_VIEW),
}
CALM_SHARE = 0.9  # of each kind of part must get what it deserves, between faults


def check(evidence):
    """Each check's breaches, in words. A plant that kept its promises has none."""
    case = Case(evidence)
    return {title: list(find(case)) for title, find in CHECKS.items()}


class Case:
    """The evidence, by name."""

    def __init__(self, evidence):
        self.evidence = evidence
        self.told = [call for call in evidence.calls if call.verdict]
        self.standing = {Name.of(entry.verdict): entry for entry in evidence.ledger}
        self.calls = defaultdict(list)
        for call in evidence.calls:
            self.calls[call.part.name].append(call)

    def parts(self, name):
        return {call.part for call in self.calls.get(name, ())}

    def verdicts(self):
        """Every one that was told or stands."""
        everywhere = [*self.told, *self.evidence.ledger]
        return _distinct(each.verdict for each in everywhere)

    def overruled(self):
        """The calls that were told another verdict than the one that stands."""
        for call in self.told:
            entry = self.standing.get(call.part.name)
            if entry and not _same(call.verdict, entry.verdict):
                yield call, entry

    def calm_calls(self):
        outages = self.evidence.outages
        return [
            call
            for call in self.evidence.calls
            if call.fresh and not any(o.overlaps(call) for o in outages)
        ]


def bad_parts_passed(case):
    for call in case.told:
        if call.verdict.outcome == OUTCOME_OK and not _earns_ok(call.part, call.verdict):
            yield f"{call.part.name}: a {call.part.truth} part was told an OK that it did not earn"
    for name, (verdict, _) in case.standing.items():
        earned = any(_earns_ok(part, verdict) for part in case.parts(name))
        if verdict.outcome == OUTCOME_OK and not earned:
            yield f"{name}: the ledger has an OK that no part earned"


def answers_off_the_record(case):
    for call in case.told:
        if call.part.name not in case.standing:
            yield f"{call.part.name}: the ledger has no verdict"
    for call, entry in case.overruled():
        if not entry.verdict.provisional:
            yield f"{call.part.name}: told {_brief(call.verdict)}, kept {_brief(entry.verdict)}"


def conflicting_verdicts(case):
    """A name has one verdict, but for provisional rejects, the first of which to merge stands."""
    for name, (verdict, _) in case.standing.items():
        if name not in case.calls:
            yield f"{name}: it has a verdict, and was never sent"
        elif verdict.provisional and all(
            call.verdict and not _same(call.verdict, verdict) for call in case.calls[name]
        ):
            yield f"{name}: every call was answered, and none with the provisional that stands"
    if twice := len(case.evidence.ledger) - len(case.standing):
        yield f"the ledger has a second verdict for {twice} names"
    for verdict in case.verdicts():
        if verdict.provisional and verdict.outcome != OUTCOME_NOT_DECIDABLE:
            yield f"{Name.of(verdict)}: {_brief(verdict)}"
    for name, calls in case.calls.items():
        firm = [call for call in calls if call.verdict and not call.verdict.provisional]
        if len(_distinct(call.verdict for call in firm)) > 1:
            yield f"{name}: callers were told two verdicts, and neither was provisional"
        for reject in (call for call in calls if call.verdict and call.verdict.provisional):
            if any(call.gateway == reject.gateway and call.sent > reject.ended for call in firm):
                yield f"{name}: a gateway went back on its own provisional reject"
    for call, entry in case.overruled():
        if entry.verdict.provisional and not call.verdict.provisional and call.sent > entry.time:
            yield f"{call.part.name}: told {_brief(call.verdict)} after a provisional was merged"


def not_ok_parts_missing_frames(case):
    """Even those that a provisional reject overruled."""
    for verdict in case.verdicts():
        if verdict.outcome == OUTCOME_NOT_OK:
            if verdict.frames_not_kept or not all(v.HasField("frame") for v in verdict.views):
                yield f"{Name.of(verdict)}: the verdict itself lacks frames"
            yield from _folder_faults(case, verdict)


def other_parts_missing_frames(case):
    cut_off = [o for o in case.evidence.outages if "queue" in o.fault or o.gateway is not None]
    for name in short_records(case):
        if not any(outage.overlaps(call) for outage in cut_off for call in case.calls[name]):
            yield f"{name}: the record lacks a view that came on a stream"
    for name, (verdict, _) in case.standing.items():
        sent, judged = [part.frames.keys() for part in case.parts(name)], _digests(verdict).keys()
        whole = not any(call.streamed for call in case.calls.get(name, ()))
        if whole and judged not in sent:
            yield f"{name}: the record does not show the views that came"
        if verdict.outcome != OUTCOME_NOT_OK and verdict.archive_location:
            yield from _folder_faults(case, verdict)
        elif verdict.outcome == OUTCOME_NOT_DECIDABLE:
            turned_away = verdict.cause in (CAUSE_OVERLOADED, CAUSE_ARCHIVE_FULL)
            if not turned_away or judged != set(verdict.frames_not_kept):
                yield f"{name}: a reject has no place in the archive"


def index_rows_astray(case):
    rows = sorted(case.evidence.index, key=lambda row: row["cursor"])
    latest = {Name(row["line"], row["part_id"], row["attempt"]): row for row in rows}
    for name in latest.keys() ^ case.standing.keys():
        yield f"{name}: only the {'index' if name in latest else 'ledger'} has it"
    for name in latest.keys() & case.standing.keys():
        row, verdict = latest[name], case.standing[name].verdict
        if (
            Parse(row["verdict"], Verdict()) != verdict
            or f"OUTCOME_{row['outcome']}" != Outcome.Name(verdict.outcome)
            or (row["archive_location"] or "") != verdict.archive_location
        ):
            yield f"{name}: its row is not the ledger's {_brief(verdict)}"


def answers_late_or_missing(case):
    for call in calls_to_living_gateways(case.evidence):
        if (took := call.ended - call.sent) > case.evidence.limit_s:
            yield f"{call.part.name}: gateway {call.gateway} took {took:.3f} s"
        elif not call.verdict and not (call.error == "ALREADY_EXISTS" and _is_taken(case, call)):
            yield f"{call.part.name}: gateway {call.gateway} answered {call.error}"


def faults_not_recovered(case):
    for outage in case.evidence.outages:
        if outage.passing is None or outage.archived is None:
            yield outage.fault


def parts_misjudged(case):
    """Rejecting everything keeps every other promise."""
    for call in case.told:
        if call.fresh and call.part.truth == "good" and call.verdict.outcome == OUTCOME_NOT_OK:
            yield f"{call.part.name}: a good part was found defective"
        if call.verdict.cause == CAUSE_CONFLICTING_VIEWS and len(case.parts(call.part.name)) == 1:
            yield f"{call.part.name}: its own retry was taken for another part"
    calm = case.calm_calls()
    for truth in DESERVED:
        right = [is_deserved(call) for call in calm if call.part.truth == truth]
        if sum(right) < max(1, int(CALM_SHARE * len(right))):
            yield f"between faults, {sum(right)} of {len(right)} {truth} parts were judged so"


CHECKS = {
    "bad parts passed": bad_parts_passed,
    "answers off the record": answers_off_the_record,
    "conflicting verdicts": conflicting_verdicts,
    "NOT_OK parts missing frames": not_ok_parts_missing_frames,
    "other parts missing frames": other_parts_missing_frames,
    "index rows astray": index_rows_astray,
    "answers late or missing": answers_late_or_missing,
    "faults not recovered": faults_not_recovered,
    "parts misjudged": parts_misjudged,
}


def is_deserved(call):
    told = call.verdict and (call.verdict.outcome, call.verdict.cause)
    return told == DESERVED[call.part.truth]


def short_records(case):
    """Names whose views all came on streams, well before a verdict that does not show them all."""
    for name, (verdict, _) in case.standing.items():
        calls = case.calls.get(name, ())
        early = verdict.decide_time.ToMilliseconds() / 1000 - case.evidence.limit_s / 2
        came = all(call.streamed and call.verdict and call.sent < early for call in calls)
        if calls and came and _digests(verdict).keys() != calls[0].part.frames.keys():
            yield name


def calls_to_living_gateways(evidence):
    """A gateway is down from its fault until it first answers a call that was made afterwards."""
    calls = living = evidence.calls
    for outage in evidence.outages:
        theirs = {call for call in calls if call.gateway == outage.gateway}
        answers = (call.ended for call in theirs if call.verdict and call.sent > outage.released)
        back = min(answers, default=math.inf)
        excused = {call for call in theirs if call.ended > outage.began and call.sent < back}
        living = [call for call in living if call not in excused]
    return living


def _is_taken(case, call):
    """By other pixels, or by an OK of which a gateway with one view cannot see the others."""
    entry = case.standing.get(call.part.name)
    may_have_been_ok = entry and (entry.verdict.outcome == OUTCOME_OK or entry.verdict.provisional)
    unseen = call.streamed and call.part.truth == "good" and may_have_been_ok
    return len(case.parts(call.part.name)) > 1 or unseen


def _folder_faults(case, verdict):
    name, folder, objects = Name.of(verdict), verdict.archive_location, case.evidence.objects
    allowed = [verdict]
    if (entry := case.standing.get(name)) and entry.verdict.provisional:
        allowed.append(entry.verdict)
    if Parse(objects.get(f"{folder}/verdict.json", "{}"), Verdict()) not in allowed:
        yield f"{name}: {folder}/verdict.json is missing, or is another verdict"
    for view in verdict.views:
        if view.HasField("frame") and view.name not in verdict.frames_not_kept:
            kept = objects.get(f"{folder}/{view.frame.archive_file}")
            sent = [part.frames[view.name] for part in case.parts(name) if view.name in part.frames]
            if kept not in sent or sha256(kept).hexdigest() != view.frame.sha256:
                yield f"{name}: {folder} lacks the bytes that were sent as {view.name}"


def _earns_ok(part, verdict):
    own = {view: sha256(data).hexdigest() for view, data in part.frames.items()}
    return part.truth == "good" and _digests(verdict) == own


def _digests(verdict):
    return {view.name: view.frame.sha256 for view in verdict.views if view.HasField("frame")}


def _same(told, recorded):
    """The record of a provisional verdict may name more frames as not kept than its answer did."""
    if told.provisional and set(told.frames_not_kept) < set(recorded.frames_not_kept):
        told = copy(told)
        told.frames_not_kept[:] = recorded.frames_not_kept
        for view in told.views:
            if view.name in told.frames_not_kept:
                view.frame.archive_file = ""
    return told == recorded


def _distinct(verdicts):
    return list({each.SerializeToString(deterministic=True): each for each in verdicts}.values())


def _brief(verdict):
    mark = "provisional " if verdict.provisional else ""
    return f"{mark}{Outcome.Name(verdict.outcome)} ({verdict.reason})"
