"""A real `serve` or `up`, as its MES, its operator and its Prometheus know it."""

import asyncio
import json
import math
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

import httpx
from prometheus_client.parser import text_string_to_metric_families

from linewarden.contract.verdicts import is_challenge
from linewarden.demo.line import LINE, Answer, send_parts
from support.command import run
from support.servers import serve_command
from support.up import running_up
from support.waiting import eventually


def linewarden(*arguments):
    """The output of a command that must succeed."""
    done = run(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass
class Works:
    address: str
    console: str
    data: Path
    answers: list[Answer] = field(default_factory=list)  # all so far

    def send(self, parts):
        """As fast as they are judged. A call that fails raises."""
        before = len(self.answers)
        asyncio.run(send_parts(self.address, LINE, parts, self.answers.append, math.inf))
        return self.answers[before:]

    def command(self, *arguments):
        return linewarden(*arguments, "--line", LINE, "--server", self.address)

    def metric(self, name):
        """Its samples that are not 0, by kind, once the console has seen every verdict."""
        sent = sum(not is_challenge(answer.verdict) for answer in self.answers)
        eventually(lambda: self._parts_in_console() == sent)
        families = text_string_to_metric_families(self._get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {s.labels["kind"]: s.value for s in samples if s.name == name and s.value}

    def shadow_report(self):
        """Its exit code, and the report if there is one yet."""
        done = run("shadow", "report", self.data, "--json")
        return done.returncode, json.loads(done.stdout or "{}")

    def _parts_in_console(self):
        lines = self._get("/api/lines?span=7d").json()["lines"]
        return sum(parts for line in lines for parts in line["outcomes"].values())

    def _get(self, path):
        return httpx.get(self.console + path, timeout=60, trust_env=False).raise_for_status()


@contextmanager
def served(recipe, data):
    ports = "--listen", "127.0.0.1:0", "--console", "127.0.0.1:0"
    command = serve_command(recipe, "--data", data, *ports)
    with (
        NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        logged = Path(log.name).read_text
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on "), logged()
            console = eventually(lambda: re.search(r"the console is at (http://[\d.:]+)", logged()))
            yield Works(line.split()[-1], console[1], data)
        finally:
            process.terminate()
            print(*(line for line in logged().splitlines() if '"info"' not in line), sep="\n")


@contextmanager
def in_a_plant(recipe, data):
    with running_up(data, recipe, "--console", "127.0.0.1:0") as up:
        yield Works(up.address, f"http://{up.console}", data)
