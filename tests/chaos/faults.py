"""Signals for a plant's processes, and how long it takes to get over them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import psutil

from chaos.checker import is_deserved
from chaos.evidence import Outage
from chaos.parts import DEADLINE_S
from support.waiting import eventually

ROLES = (
    *("gateway", "preprocess", "aggregator", "archiver"),
    *("triton", "queue", "ledger", "minio", "ray"),
)
PATIENCE_S = 180

_RAY_HEAD = "ray", "gcs", "raylet", "controller"  # all of Ray but the replicas
_PROMPT_S = DEADLINE_S / 2  # a gateway that must decide a part itself takes longer
_STEADY_S = 1.5
_POLL_S = 0.1


@dataclass(frozen=True)
class Fault:
    """Roles. Those in `kill` die at the end of the freeze, when most is waiting."""

    freeze: tuple[str, ...] = ()  # SIGSTOP, and SIGCONT after `seconds`
    kill: tuple[str, ...] = ()  # SIGKILL
    hang: tuple[str, ...] = ()  # SIGSTOP, for good
    seconds: float = 8

    def __str__(self):
        blows = {"freeze": self.freeze, "kill": self.kill, "hang": self.hang}
        return ", ".join(f"{blow} {' '.join(roles)}" for blow, roles in blows.items() if roles)


def inflict(fault, plant, calls, gateway):
    """Returns once the plant is whole again. `calls` is the callers' log, as it grows."""
    roles = *fault.freeze, *fault.kill, *fault.hang
    victims = {role: eventually(lambda r=role: _processes(plant.up, r, gateway)) for role in roles}

    def send(signal, roles):
        for process in (process for role in roles for process in victims[role]):
            with suppress(psutil.NoSuchProcess):  # the plant may have replaced it
                signal(process)

    began = time.time()
    send(psutil.Process.suspend, fault.freeze + fault.hang)
    time.sleep(fault.seconds if fault.freeze else 0)
    send(psutil.Process.kill, fault.kill)
    send(psutil.Process.resume, fault.freeze)
    released = time.time()

    def is_replaced(role):
        now = _processes(plant.up, role, gateway)
        return now and not set(now) & set(victims[role])

    def when(condition):
        while time.time() < released + PATIENCE_S:
            if condition():
                return time.time()
            time.sleep(_POLL_S)
        return None

    # A hang may do no harm until the plant ends it, so no recovery counts before that.
    doomed = [process for role in fault.kill + fault.hang for process in victims[role]]
    gone = when(lambda: not any(process.is_running() for process in doomed))
    passing = archived = None
    if gone:
        with ThreadPoolExecutor(1) as pool:
            archiving = pool.submit(when, lambda: plant.is_archived(since=gone))
            whole = when(lambda: all(map(is_replaced, fault.kill + fault.hang)))
            if whole and when(lambda: _is_steady(calls, since=whole)):
                passing = max([released, *(call.sent for call in _troubled(calls, released))])
            archived = archiving.result()
    hit = gateway if "gateway" in roles else None
    return Outage(str(fault), hit, began, released, passing, archived, time.time())


def _processes(up, role, gateway):
    """Empty unless they are all there."""
    if role == "gateway":
        pids = [
            child["pid"] for child in up.children() if child["name"] == f"gateway-{gateway + 1}"
        ]
        return [process for process in up.find(role) if process.pid in pids]
    found = [up.find(each) for each in (_RAY_HEAD if role == "ray" else [role])]
    return [process for some in found for process in some] if all(found) else []


def _troubled(calls, since):
    """New good parts that were not passed promptly."""
    return [
        call
        for call in calls
        if call.sent > since and call.fresh and call.part.truth == "good"
        if not is_deserved(call) or call.ended - call.sent > _PROMPT_S
    ]


def _is_steady(calls, since):
    """Whether both gateways have passed every good part of late. Slow calls are not yet logged."""
    start = time.time() - DEADLINE_S - _STEADY_S
    recent = [call for call in calls[-1000:] if call.sent > start]
    both = len({call.gateway for call in recent if call.fresh and is_deserved(call)}) == 2
    return start > since and both and not _troubled(recent, start)
