"""Measures linewarden beside its peers, into one JSON file. `publish.py` makes the page from it.

    LINEWARDEN_DATA=... PYTHONPATH=tests python benchmarks/measure.py [SECTION...]

Each section runs in a process and a network of its own, with nothing but loopback to reach. So no
peer can call home, and a section that fails or hangs takes only its own figures with it.
"""

import importlib
import json
import os
import subprocess
import sys
import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from sections import Bench

from linewarden.contract.writing import write_whole
from linewarden.parallel import cpu_count

ROOT = Path(__file__).resolve().parents[1]
SECTIONS = {  # in order, with the minutes after which each is taken to hang
    "training": 15,
    "detector": 5,
    "locate": 5,
    "cold": 4,
    "fallback": 5,
    "embedded": 10,
    "plant": 12,
    "anomaly": 40,
}
PACKAGES = "openvino", "opencv-python-headless", "numba", "grpcio", "ray"


def main(
    data: Annotated[Path, typer.Option(envvar="LINEWARDEN_DATA", exists=True)],
    only: Annotated[
        list[str] | None, typer.Argument(metavar="[SECTION...]", help=", ".join(SECTIONS))
    ] = None,
    out: Path = ROOT / "docs/performance.json",
    folder: Annotated[Path, typer.Option(help="For the recipes.")] = ROOT / "build/bench",
    seed: Annotated[int, typer.Option(help="Of the trainings on public data.")] = 0,
    trial: Annotated[bool, typer.Option(help="Too short to mean anything.")] = False,
    finish_patchcore: Annotated[bool, typer.Option(help="It takes over an hour.")] = False,
    inside: Annotated[str, typer.Option(hidden=True)] = "",
) -> None:
    """With sections named, the others' figures stay, and the file says that it mixes runs."""
    if inside:
        known = json.loads(out.read_text())["figures"]
        bench = Bench(data.resolve(), folder.resolve(), known, seed, trial, finish_patchcore)
        for key, value in importlib.import_module(f"sections.{inside}").measure(bench):
            print(f"  {key}: {json.dumps(_rounded(value))[:600]}", flush=True)
            _record(out, "figures", inside, key, value=value)
        return

    if unknown := set(only or ()) - SECTIONS.keys():
        raise typer.BadParameter(f"there is no section {', '.join(unknown)}")
    folder.mkdir(parents=True, exist_ok=True)
    if not (only and out.exists()):
        out.write_text("{}")
    run = {"started": datetime.now(UTC).isoformat(timespec="seconds"), "commit": _commit()}
    run |= {"seed": seed, "trial": trial}
    _record(out, "machine", value=_machine())
    _record(out, "one_run", value=False)
    for name in only or SECTIONS:
        print(f"{time.strftime('%X')} {name}", flush=True)
        _record(out, "figures", name, value={})
        _record(out, "runs", name, value=run | {"finished": False})
        start, finished = time.monotonic(), _run_apart(name, finish_patchcore)
        seconds = round(time.monotonic() - start)
        _record(out, "runs", name, value=run | {"finished": finished, "seconds": seconds})
        print(f"  {'done' if finished else 'FAILED'} after {seconds} s", flush=True)
    _record(out, "one_run", value=not only)


def _run_apart(name: str, patient: bool) -> bool:
    command = ROOT / "tests/loopback-only", sys.executable, *sys.argv, "--inside", name
    seconds = None if patient and name == "anomaly" else 60 * SECTIONS[name]
    try:
        return subprocess.run(command, timeout=seconds).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def _record(file: Path, *keys: str, value: object) -> None:
    whole = place = json.loads(file.read_text())
    for key in keys[:-1]:
        place = place.setdefault(key, {})
    place[keys[-1]] = _rounded(value)
    write_whole(file, (json.dumps(whole, indent=1) + "\n").encode())


def _rounded(value: object) -> Any:
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.5g}"))


def _commit() -> str:
    def git(*arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()

    changed = git("status", "--porcelain", "services", "benchmarks")
    return git("rev-parse", "--short", "HEAD") + " with changes" * bool(changed)


def _machine() -> dict[str, Any]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    cpu = {key.strip(): value.strip() for key, _, value in lines}
    return {
        "cpu": f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})",
        "cores": cpu_count(),
        "instructions": sorted({"avx2", "avx512_vnni", "avx512_bf16"} & {*cpu["flags"].split()}),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
        "versions": {"python": sys.version.split()[0]} | {name: version(name) for name in PACKAGES},
    }


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    app()
