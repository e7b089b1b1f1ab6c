"""A real `serve` beside the bare `Inspector` loop, its memory, and the lines that it holds."""

from statistics import median
from typing import Any

from driving import bare_loop, calls, family, lines_held, served, stream, throughput

from sections import Bench, Figures


def measure(bench: Bench) -> Figures:
    for name in ("mvtec-screw", "demo"):
        yield name, _beside_the_bare_loop(bench, name)
    with served("serve", bench.recipe("demo")) as (address, _):
        calls(address, bench.traffic("demo"))(bench.count(200))  # to warm up
        yield "lines", lines_held(address, bench.traffic("demo"), 4, bench.count(1000))


def _beside_the_bare_loop(bench: Bench, name: str) -> dict[str, Any]:
    recipe, photos = bench.recipe(name), bench.traffic(name)
    with served("serve", recipe) as (address, pid):
        ready_mb = _resident_mb(pid)
        ways = {
            "bare": (bare_loop(recipe, photos), None),
            "calls": (calls(address, photos), pid),
            "stream": (stream(address, photos), pid),
        }
        for send, _ in ways.values():
            send(bench.count(100))  # to warm up
        rounds = [
            {way: throughput(send, bench.count(600), of) for way, (send, of) in ways.items()}
            for _ in range(bench.count(5))
        ]
        figures: dict[str, Any] = {"ready_mb": ready_mb, "loaded_mb": _resident_mb(pid)}
    for way in ways:
        figures[way] = {
            key: median(each[way].get(key, 0) for each in rounds)
            for key in ("rate", "cpu_ms", "client_ms")
        }
        figures[way]["share"] = median(each[way]["rate"] / each["bare"]["rate"] for each in rounds)
    figures["judged_alike"] = all(
        each[way]["outcomes"] == each["bare"]["outcomes"] for each in rounds for way in ways
    )
    return figures


def _resident_mb(pid: int) -> float:
    return sum(process.memory_info().rss for process in family(pid)) / 1e6
