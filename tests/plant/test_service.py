"""Services started one by one from the environment, as containers are, and without Ray."""

import asyncio
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, contextmanager
from types import SimpleNamespace

import pytest

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.client import Client
from linewarden.plant import replica
from linewarden.plant.launcher.folder import short_path
from linewarden.plant.load import Load
from linewarden.plant.settings import open_bucket
from support.command import run
from support.real import free_port
from support.toy import bad_png, good_png, toy_recipe
from support.up import PATIENCE_S
from support.waiting import eventually


@contextmanager
def service(name, settings):
    command = [sys.executable, "-m", "linewarden", "service", name]
    environment = settings.environment()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.slow
def test_services_alone_make_a_plant_and_drain_on_sigterm(real_settings, tmp_path):
    triton = f"unix:{short_path(tmp_path)}/triton:{free_port()}"
    addresses = {"listen": f"127.0.0.1:{free_port()}", "triton_address": triton}
    settings = real_settings.model_copy(update=addresses)
    recipe = toy_recipe(tmp_path / "recipe", deadline_ms=20_000)
    with ExitStack() as stack:
        stack.enter_context(service("triton", settings))
        names = "gateway", *replica.STAGES
        services = [stack.enter_context(service(name, settings)) for name in names]
        assert [each.stdout.readline() for each in services] == [
            f"listening on {settings.listen}\n",
            *(f"{stage} is ready\n" for stage in replica.STAGES),
        ]
        with RecipeAdmin(settings.listen) as admin, Client(settings.listen) as client:
            admin.activate(admin.push(recipe.folder))
            assert client.inspect(good_png(), "good").outcome == OUTCOME_OK
            verdict = client.inspect(bad_png(), "bad")
        assert verdict.outcome == OUTCOME_NOT_OK
        eventually(lambda: open_bucket(settings).keys(verdict.archive_location))
        for each in services:
            each.terminate()
            assert each.wait(PATIENCE_S) == 0
            assert not each.stdout.read()


def test_missing_settings_are_named():
    done = run("service", "aggregator")
    assert done.returncode == 2
    assert "LINEWARDEN_QUEUE_URL" in done.stderr


@pytest.mark.parametrize("arguments", [["up", "recipe"], ["service", "gateway"]])
def test_the_base_install_is_told_which_extra_it_lacks(arguments):
    code = "import sys; sys.modules['ray'] = None; from linewarden.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 2
    assert 'pip install ".[plant]"' in done.stderr


def test_a_replica_is_healthy_through_an_outage_and_not_once_its_stage_has_died(
    monkeypatch, real_settings
):
    readings = [RuntimeError("a thread died"), Load(0.5, 0, 0), *[OSError("no Redis")] * 5]

    async def gauge():
        if isinstance(reading := readings.pop(), Exception):
            raise reading
        return reading

    @asynccontextmanager
    async def working(_):
        yield gauge

    async def watch():
        stage = replica.Replica("toy", real_settings)
        await stage.ready()
        await asyncio.wait([stage.task])
        assert stage.load == Load(0.5, 0, 0)
        with pytest.raises(RuntimeError, match="a thread died"):
            stage.check()

    monkeypatch.setitem(sys.modules, "linewarden.plant.toy", SimpleNamespace(working=working))
    monkeypatch.setattr(replica, "GAUGE_S", 0.01)
    asyncio.run(watch())
