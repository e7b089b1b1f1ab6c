"""The monitor's alarms and readings, for Prometheus."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from linewarden.observe.labels import MAX_LINES
from linewarden.quality.drift import Alarm, Monitor, Reading

_LABELS = ("line", "recipe", "kind", "view", "check")


class DriftCollector(Collector):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        standing = GaugeMetricFamily("linewarden_alarm", "1 while an alarm stands.", labels=_LABELS)
        for labels in dict.fromkeys(map(_labels, self._monitor.alarms())):
            standing.add_metric(labels, 1)
        yield standing

        raised = CounterMetricFamily("linewarden_alarms_raised", "Alarms raised.", labels=["kind"])
        for kind, count in self._monitor.raised().items():
            raised.add_metric([kind], count)
        yield raised

        ratio = GaugeMetricFamily(
            "linewarden_drift_ratio",
            "The median of the latest parts: 0 as calibrated, and -1 and 1 at the limits.",
            labels=_LABELS,
        )
        readings = self._monitor.readings()
        latest = set([*dict.fromkeys(reading.line for reading in readings)][-MAX_LINES:])
        for reading in readings:
            if reading.line in latest:
                ratio.add_metric(_labels(reading), reading.ratio)
        yield ratio


def _labels(of: Alarm | Reading) -> tuple[str, ...]:
    return tuple(getattr(of, label) for label in _LABELS)
