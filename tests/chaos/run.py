"""`make chaos`: stream parts through a plant while it is harmed, and check what came of them."""

import argparse
import gc
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from chaos.checker import Case, calls_to_living_gateways, check, is_deserved, short_records
from chaos.faults import ROLES, Fault, inflict
from chaos.mes import sending
from chaos.parts import DEADLINE_S
from chaos.plant import running_plant
from linewarden.contract.v1.verdict_pb2 import Cause
from support.waiting import eventually

SETTINGS = {"index_seconds": 1, "ok_sample": 0.05}
FAULTS = [
    *(Fault(kill=(role,)) for role in ROLES),
    *(Fault(freeze=(role,)) for role in ROLES),
    *(Fault(hang=(role,)) for role in ROLES),
    Fault(freeze=("ledger",), kill=("gateway",)),  # which has a journal to merge
    Fault(freeze=("minio",), kill=("archiver",)),  # which has a spool to upload
    Fault(freeze=("queue", "ledger")),
    Fault(kill=ROLES),
]
TRANSIT_S = 0.1  # to the gateway and back, which the deadline does not cover

_CALM_S = 4  # before each fault, and after the last
_SHOWN = 5  # breaches of each check


def run(plant, faults, parts, rate, transit_s=TRANSIT_S):
    """The evidence of at least this many parts."""
    calls, outages, limit_s = [], [], DEADLINE_S + transit_s
    with sending(plant.up.addresses, rate, limit_s + 0.5, calls.append) as mes:
        for fault in faults:
            time.sleep(_CALM_S)
            gateway = sum(outage.gateway is not None for outage in outages) % 2
            outages.append(outage := inflict(fault, plant, calls, gateway))
            print(describe(outage, calls), flush=True)
            if not (outage.passing and outage.archived):
                break
        time.sleep(max(_CALM_S, (parts - mes.parts + 1) / rate))
    with suppress(AssertionError):  # then the checker says what is missing
        eventually(plant.is_archived)
    return plant.evidence(calls, outages, limit_s)


def describe(outage, calls):
    """A row of the table: both recoveries, and what good parts were told instead of OK."""
    lost = Counter(
        _answer(call)
        for call in calls
        if outage.overlaps(call)
        if call.fresh and call.part.truth == "good" and not is_deserved(call)
    )
    passing, archived = (
        f"{moment - outage.released:.1f} s" if moment else "never"
        for moment in (outage.passing, outage.archived)
    )
    told = ", ".join(f"{count} {answer}" for answer, count in lost.most_common())
    return _row(outage.fault, passing, archived, told)


def report(evidence):
    """Prints the findings, and says whether the plant kept its promises."""
    case, calls = Case(evidence), evidence.calls
    calm, living = case.calm_calls(), calls_to_living_gateways(evidence)
    print(f"\n{len({call.part for call in calls})} parts, {len(calls)} calls, and their answers:")
    for answer, count in Counter(map(_answer, calls)).most_common():
        print(f"{count:8} {answer}")
    print(f"{sum(map(is_deserved, calm))} of {len(calm)} calls between faults were judged rightly")
    overruled = Counter(_answer(call) for call, _ in case.overruled())
    print(f"answers that differ from the verdict that stands: {dict(overruled)}")
    print(f"records that lack a streamed view: {len(list(short_records(case)))}")
    slowest = max(call.ended - call.sent for call in living)
    print(f"the slowest of {len(living)} calls to a living gateway took {slowest:.3f} s\n")
    breaches = check(evidence)
    for title, found in breaches.items():
        print(f"{len(found):8} {title}", *found[:_SHOWN], sep="\n" + " " * 12)
    return not any(breaches.values())


def _answer(call):
    if not call.verdict:
        return f"status {call.error}"
    cause = Cause.Name(call.verdict.cause).removeprefix("CAUSE_") if call.verdict.cause else "OK"
    return f"provisional {cause}" if call.verdict.provisional else cause


def _row(fault, passing, archived, told):
    return f"{fault:30} {passing:>10} {archived:>16}   {told}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", type=int, default=10_000, help="at least")
    parser.add_argument("--rate", type=float, default=20, help="parts a second, over all lines")
    parser.add_argument("--only", default="", help="the faults whose names hold this text")
    parser.add_argument("--keep", type=Path, help="a new folder for the plant's data and logs")
    options = parser.parse_args()
    gc.disable()  # its pauses would count as the gateways' time
    faults = [fault for fault in FAULTS if options.only in str(fault)]
    with (
        TemporaryDirectory() as scratch,
        running_plant(options.keep or Path(scratch), **SETTINGS) as plant,
    ):
        print(_row("fault", "parts pass", "archive current", "answers to good parts, but for OK"))
        evidence = run(plant, faults, options.parts, options.rate)
    sys.exit(0 if report(evidence) else 1)


if __name__ == "__main__":
    main()
