"""Every line as it is now."""

import time
from dataclasses import asdict

from linewarden.console.api.calls import Call, Json, Question
from linewarden.console.tallies import STEPS, Figures, Span, read_figures, read_rates, start_of

_MAX_LINES = 200  # on one page: those heard from last
_MAX_DEFECTS, _MAX_CLEARED = 8, 20


class Lines(Question):
    line: str = ""
    span: Span | None = None  # or else the shortest that has parts


def status(call: Call, _: Question) -> Json:
    """What the page's header shows."""
    visible = call.scope()
    with call.history.reading() as db:
        lines = [line for (line,) in db.execute("SELECT line FROM lines ORDER BY line")]
    return {
        "caller": call.caller.name,
        "lines": list(filter(visible, lines)),
        "alarms": sum(visible(alarm.line) for alarm in call.follower.monitor.alarms()),
        "behind": call.follower.behind,
        "failing": list(call.follower.faults.copy()),
    }


def lines(call: Call, asked: Lines) -> Json:
    now, wanted, monitor = time.time(), call.scope(asked.line), call.follower.monitor
    with call.history.reading() as db:
        every = db.execute("SELECT line, time, recipe, version FROM lines ORDER BY time DESC")
        latest = [row for row in every if wanted(row[0])][:_MAX_LINES]
        last = latest[0][1] if latest else now
        span = asked.span or next((each for each in STEPS if start_of(each, now) <= last), "7d")
        figures, rates = read_figures(db, span, now), read_rates(db, now)
        past = db.execute("SELECT line, kind, message, since, until FROM alarms ORDER BY id DESC")
        cleared = [row for row in past if wanted(row[0])][:_MAX_CLEARED]
    described = []
    for line, heard, name, version in sorted(latest):
        recipe = call.recipes(version)
        described.append(
            {"line": line, "last": heard, "recipe": name, "version": version}
            | {"rate": rates.get(line, 0), "deadline_ms": recipe and recipe.spec.deadline_ms}
            | _describe(figures[line])
        )
    return {
        "now": now,
        "span": span,
        "start": start_of(span, now),
        "step": STEPS[span],
        "lines": described,
        "alarms": [asdict(alarm) for alarm in monitor.alarms() if wanted(alarm.line)],
        "cleared": [
            dict(zip(("line", "kind", "message", "since", "until"), row, strict=True))
            for row in cleared
        ],
        "readings": [
            asdict(each) for each in monitor.readings() if asked.line and wanted(each.line)
        ],
    }


def _describe(figures: Figures) -> Json:
    defects = figures.ranked("defect")
    return {
        "slots": figures.slots,
        "outcomes": {outcome: sum(slots) for outcome, slots in figures.slots.items()},
        "p50_ms": figures.latency_ms(0.5),
        "p99_ms": figures.latency_ms(0.99),
        "causes": figures.ranked("cause"),
        "defects": defects[:_MAX_DEFECTS],
        "other_defects": sum(parts for _, parts in defects[_MAX_DEFECTS:]),
        "challenges": figures.totals["challenge"],
        "reviews": figures.totals["review"],
    }
