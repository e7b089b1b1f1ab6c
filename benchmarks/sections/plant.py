"""A real `up` beside chains of stock Ray Serve, and the lines that it holds."""

import time
from pathlib import Path
from typing import Any

from driving import Send, bare_loop, calls, cpu_by_role, lines_held, served, started, throughput

from sections import Bench, Figures

CHAIN = Path(__file__).parents[1] / "peers/stock_serve.py"
IDLE_S = 4


def measure(bench: Bench) -> Figures:
    recipe, photos = bench.recipe("mvtec-screw"), bench.traffic("mvtec-screw")

    def run(send: Send, pid: int | None = None) -> dict[str, Any]:
        send(bench.count(200))  # to warm up
        return throughput(send, bench.count(1000), pid)

    yield "bare", run(bare_loop(recipe, photos))
    with served("up", recipe) as (address, pid):
        yield "plant", run(calls(address, photos), pid)
        before = cpu_by_role(pid).total()
        time.sleep(IDLE_S)
        yield "idle_cores", (cpu_by_role(pid).total() - before) / IDLE_S
    for name, optimised in (("stock", "0"), ("optimised", "1")):
        with started(CHAIN, recipe, RAY_SERVE_THROUGHPUT_OPTIMIZED=optimised) as (address, pid):
            yield name, run(calls(address, photos), pid)

    with served("up", bench.recipe("demo")) as (address, _):
        calls(address, bench.traffic("demo"))(bench.count(200))
        yield "lines", lines_held(address, bench.traffic("demo"), 2, bench.count(1000))
