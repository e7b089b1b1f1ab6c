"""Parts sent at a line's pace, whatever the server does, and what came of them.

A belt does not wait for verdicts. So each part has its time fixed beforehand, and its latency
counts from then: a sender that stalls cannot hide the wait of the parts behind.
"""

import asyncio
import math
import secrets
from array import array
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import grpc
import numpy as np

from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_CALLS
from linewarden.contract.v1 import verdict_pb2
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.verdicts import outcome_name
from linewarden.gateway.client import AsyncClient
from linewarden.observe.words import OWN_FAULTS, cause_name

TAG = "load"  # on every part, with the run's id as its value

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9, "max": 100}
_BEHIND_SHARE = 0.05  # of the deadline: a part that leaves so late says more of the sender
_BEHIND_PARTS = 0.01  # the share of such parts that would reach the 99th percentile


@dataclass(frozen=True)
class Pace:
    rate: float  # parts a second on each line
    seconds: float
    deadline_ms: float


@dataclass(frozen=True)
class Report:
    """docs/sizing.md explains each."""

    run: str
    lines: int
    rate: float
    seconds: float
    deadline_ms: float
    parts: int
    megabytes_per_second: float
    latency_ms: dict[str, float]
    outcomes: dict[str, int]
    causes: dict[str, int]
    errors: dict[str, int]
    missed_deadlines: int
    missed_by_line: dict[str, int]
    send_lag_ms: dict[str, float]
    unsent: int
    generator_behind: bool


class _Tally:
    def __init__(self, pace: Pace) -> None:
        self.pace, self.run = pace, secrets.token_hex(6)
        self.latencies, self.lags = array("d"), array("d")  # ms
        self.outcomes, self.causes = Counter[str](), Counter[str]()
        self.errors, self.missed = Counter[str](), Counter[str]()
        self.bytes = self.unsent = self.calls_out = self.bytes_out = 0

    def add(self, line: str, verdict: verdict_pb2.Verdict, latency_ms: float) -> None:
        self.latencies.append(latency_ms)
        self.outcomes[outcome_name(verdict.outcome)] += 1
        if verdict.outcome == verdict_pb2.OUTCOME_NOT_DECIDABLE:
            self.causes[cause_name(verdict.cause)] += 1
        if latency_ms > self.pace.deadline_ms or verdict.cause in OWN_FAULTS:
            self.missed[line] += 1

    def report(self, lines: int, parts: int) -> Report:
        pace = self.pace
        late = sum(lag > _BEHIND_SHARE * pace.deadline_ms for lag in self.lags)
        return Report(
            run=self.run,
            lines=lines,
            rate=pace.rate,
            seconds=pace.seconds,
            deadline_ms=pace.deadline_ms,
            parts=parts,
            megabytes_per_second=round(self.bytes / 1e6 / pace.seconds, 3),
            latency_ms=_percentiles(self.latencies),
            outcomes=dict(self.outcomes),
            causes=dict(self.causes),
            errors=dict(self.errors),
            missed_deadlines=self.missed.total(),
            missed_by_line=dict(self.missed),
            send_lag_ms=_percentiles(self.lags),
            unsent=self.unsent,
            generator_behind=self.unsent > 0 or late > _BEHIND_PARTS * parts,
        )


async def run_lines(
    clients: Sequence[AsyncClient],
    parts: Sequence[Mapping[str, Frame]],
    pace: Pace,
    stop: asyncio.Event,
    on_part: Callable[[], None] = lambda: None,
) -> Report:
    """One client for each line. Lines take turns, evenly spaced, and `parts` come round again."""
    loop, tally = asyncio.get_running_loop(), _Tally(pace)
    sizes = [sum(frame.ByteSize() for frame in part.values()) for part in parts]

    async def send(number: int, client: AsyncClient, due: float) -> None:
        frames, size = parts[number % len(parts)], sizes[number % len(parts)]
        tally.lags.append(max(0, loop.time() - due) * 1000)
        if tally.calls_out >= MAX_CALLS or tally.bytes_out >= MAX_BYTES_IN_FLIGHT:
            tally.unsent += 1  # or a server that hangs would fill this machine's memory
            tally.missed[client.line] += 1
            return
        tally.calls_out += 1
        tally.bytes_out += size
        tally.bytes += size
        try:
            verdict = await client.inspect(frames, f"{tally.run}-{number}", tags={TAG: tally.run})
            tally.add(client.line, verdict, (loop.time() - due) * 1000)
        except grpc.RpcError as error:
            tally.errors[error.code().name] += 1
            tally.missed[client.line] += 1
        finally:
            tally.calls_out -= 1
            tally.bytes_out -= size

    count = math.ceil(round(pace.rate * pace.seconds, 6)) * len(clients)
    start, step = loop.time(), 1 / (pace.rate * len(clients))
    async with asyncio.TaskGroup() as belt:
        for number in range(count):
            due = start + number * step
            await asyncio.sleep(due - loop.time())
            if stop.is_set():
                count, tally.pace = number, Pace(pace.rate, max(number, 1) * step, pace.deadline_ms)
                break
            belt.create_task(send(number, clients[number % len(clients)], due))
            on_part()
    return tally.report(len(clients), count)


def _percentiles(values: Sequence[float]) -> dict[str, float]:
    """Each is a value that was seen, so with few parts the high ones are the maximum."""
    if not values:
        return {}
    found = np.percentile(values, list(_PERCENTILES.values()), method="inverted_cdf")
    return {name: round(float(value), 2) for name, value in zip(_PERCENTILES, found, strict=True)}
