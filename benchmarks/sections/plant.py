"""A real `up` beside chains of stock Ray Serve, and the lines that it holds."""

import time
from contextlib import ExitStack
from pathlib import Path

from driving import Send, bare_loop, calls, cpu_by_role, lines_held, served, started, throughput

from sections import Bench, Figures

CHAIN = Path(__file__).parents[1] / "peers/stock_serve.py"
IDLE_S = 4


def measure(bench: Bench) -> Figures:
    recipe, photos = bench.recipe("mvtec-screw"), bench.traffic("mvtec-screw")

    with ExitStack() as stack:
        servers = {"plant": stack.enter_context(served("up", recipe))}
        for name, optimised in (("stock", "0"), ("optimised", "1")):
            chain = started(CHAIN, recipe, RAY_SERVE_THROUGHPUT_OPTIMIZED=optimised)
            servers[name] = stack.enter_context(chain)
        ways: dict[str, tuple[Send, int | None]] = {"bare": (bare_loop(recipe, photos), None)}
        ways |= {name: (calls(address, photos), pid) for name, (address, pid) in servers.items()}
        for send, _ in ways.values():
            send(bench.count(150))  # to warm up
        rounds = [
            {name: throughput(send, bench.count(500), pid) for name, (send, pid) in ways.items()}
            for _ in range(bench.count(5))
        ]
        for name in ways:
            by_cost = sorted((each[name] for each in rounds), key=lambda run: run["cpu_ms"])
            costs = [each[name]["cpu_ms"] for each in rounds]
            yield name, by_cost[len(rounds) // 2] | {"rounds_cpu_ms": costs}

        _, pid = servers["plant"]
        before = cpu_by_role(pid).total()
        time.sleep(IDLE_S)
        yield "idle_cores", (cpu_by_role(pid).total() - before) / IDLE_S

    with served("up", bench.recipe("demo")) as (address, _):
        calls(address, bench.traffic("demo"))(bench.count(200))
        yield "lines", lines_held(address, bench.traffic("demo"), 2, bench.count(1000))
