"""From candidate to promotion and back, by the command line."""

import asyncio
import json

import pytest
import typer
from typer.testing import CliRunner

from linewarden.cli.recipes import recipes
from linewarden.cli.shadow import shadow
from linewarden.gateway.shadow.backlog import Sort
from linewarden.gateway.shadow.scribe import Scribe
from linewarden.quality.reviews import add_review
from linewarden.quality.shadow_report import shadow_report
from support.rollout import BOTH_REJECT, LAXER_PASSES, part
from support.waiting import eventually

app = typer.Typer()
app.add_typer(recipes, name="recipes")
app.add_typer(shadow, name="shadow")


@pytest.mark.slow
def test_each_step_is_one_command(embedded, old, new, connect, monkeypatch):
    monkeypatch.setenv("LINEWARDEN_SERVER", embedded.address)
    monkeypatch.setenv("LOGNAME", "anna\x1b[2J")
    client, data = connect(embedded.address, line="[b]2"), embedded.store.root.parent

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    assert "no candidate has results" in str(run("shadow", "report", data).exception)
    started = run("shadow", "start", new.folder, "--line", "[b]2")
    assert f"{new.version} runs in shadow for line [b]2" in started.stdout
    eventually(lambda: "has seen no part" in run("shadow", "report", data).stdout)
    verdict = client.inspect(part(LAXER_PASSES), "A\x1b7")
    client.inspect(part(BOTH_REJECT), "chipped", tags={"challenge": "chip"})
    eventually(lambda: shadow_report(embedded.store, new.version).compared == 2)

    unreviewed = run("shadow", "report", data)
    assert (unreviewed.exit_code, "A\\x1b7" in unreviewed.stdout) == (1, True)
    assert "have not been reviewed" in unreviewed.stdout
    add_review(embedded.store, verdict, "false_reject", "a test")
    reviewed = run("shadow", "report", data, "--json")
    report = json.loads(reviewed.stdout)
    assert (reviewed.exit_code, report["false_rejects_cured"], report["doubts"]) == (0, 1, [])
    assert run("shadow", "report", data, "--line", "other").exit_code == 1
    skipping = Scribe(embedded.store, new.version)
    skipping.saw(Sort.of(new.version, verdict), 3)
    asyncio.run(skipping.write())
    eventually(lambda: "3 reject(s) that it missed" in run("shadow", "report", data).stdout)

    assert run("shadow", "promote", "--line", "[b]2").exit_code == 0
    assert client.inspect(part(), "B").recipe_version == new.version
    assert run("recipes", "rollback", "--line", "[b]2").exit_code == 0
    assert client.inspect(part(), "C").recipe_version == old.version
    last = run("recipes", "history").stdout.splitlines()[-1]
    assert last.endswith(
        f"{new.version} -> {old.version} for line [b]2, by anna\\x1b[2J (unproven)"
    )
    changes = map(json.loads, run("recipes", "history", "--json").stdout.splitlines())
    assert [each["action"] for each in changes] == ["activate", "shadow", "promote", "rollback"]
