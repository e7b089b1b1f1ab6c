"""What a look at one component gives: how it is, why, and figures for the metrics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily

from linewarden.contract.v1.status_pb2 import HEALTH_HINDERED, HEALTH_UNWELL, HEALTH_WELL, Health

_MAX_FAULTS = 4  # that a reason spells out


@dataclass(frozen=True)
class Figure:
    """A gauge whose values come from readings. It has none while its component is silent."""

    name: str  # after linewarden_
    meaning: str

    def of(self, value: float, **labels: str) -> "Value":
        return Value(self, value, labels)


class Value(NamedTuple):
    figure: Figure
    value: float
    labels: Mapping[str, str]


@dataclass(frozen=True)
class Reading:
    health: Health.ValueType
    reason: str
    values: Sequence[Value] = ()
    needs: tuple[str, ...] = ()  # components whose failure would explain this one's


def reading(
    summary: str,
    faults: Iterable[object] = (),
    values: Sequence[Value] = (),
    *,
    needs: tuple[str, ...] = (),
) -> Reading:
    """Unwell for each of the faults that is text. If none is, `summary` says how it is doing."""
    if not (found := [fault for fault in faults if fault and isinstance(fault, str)]):
        return Reading(HEALTH_WELL, summary, values)
    if (more := len(found) - _MAX_FAULTS) > 0:
        found[_MAX_FAULTS:] = [f"and {more} more"]
    return Reading(HEALTH_UNWELL, "; ".join(found), values, needs)


def with_causes_first(readings: Mapping[str, Reading]) -> dict[str, Reading]:
    """Only what nothing else explains stays unwell. Needing "queue" is needing "queue-1" too."""
    unwell = [name for name, each in readings.items() if each.health == HEALTH_UNWELL]
    return {
        name: replace(each, health=HEALTH_HINDERED)
        if any(other.partition("-")[0] in each.needs for other in unwell)
        else each
        for name, each in readings.items()
    }


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def as_gauges(values: Iterable[Value]) -> list[GaugeMetricFamily]:
    gauges: dict[Figure, GaugeMetricFamily] = {}
    for figure, value, labels in values:
        if figure not in gauges:
            name = f"linewarden_{figure.name}"
            gauges[figure] = GaugeMetricFamily(name, figure.meaning, labels=list(labels))
        gauges[figure].add_metric(list(labels.values()), value)
    return list(gauges.values())
