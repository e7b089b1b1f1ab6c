"""`linewarden up`, from its first start to its last signal."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

import grpc
import psutil
import pytest
from redis import AuthenticationError, Redis

from deploy.plant import assert_only_reads
from linewarden.access.credentials import Credentials
from linewarden.archive.layout import read_part
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.client import Client, open_channel
from linewarden.plant.launcher import sessions
from linewarden.plant.replica import STAGES
from linewarden.plant.servers.server import answers_ok
from linewarden.plant.settings import open_bucket
from support.access import Authority, grant
from support.servers import refused
from support.toy import bad_png, good_png, toy_recipe
from support.up import PATIENCE_S, running_up, starting
from support.waiting import eventually

pytestmark = [pytest.mark.ray, pytest.mark.slow]

DOORS = "gateway", "console"
RAY_METHODS = (
    "/ray.rpc.NodeInfoGcsService/GetClusterId",
    "/ray.rpc.NodeManagerService/GetSystemConfig",
    "/ray.rpc.ObjectManagerService/Pull",
    "/ray.rpc.CoreWorkerService/GetCoreWorkerStats",
    "/ray.serve.ASGIService/HandleRequest",
)


def patient_recipe(folder, **options):
    return toy_recipe(folder, **{"deadline_ms": 20_000} | options)


def passes_a_part(address):
    try:
        with Client(address) as client:
            return client.inspect(good_png(), os.urandom(8).hex()).outcome == OUTCOME_OK
    except grpc.RpcError:
        return False


def ports(up):
    return [child["address"] for child in up.children() if child["role"] != "triton"]


def archived(up, verdict):
    try:
        return read_part(open_bucket(up.settings()), verdict.archive_location)
    except FileNotFoundError:
        return None


def redis_refuses(port):
    with Redis("127.0.0.1", port) as client, pytest.raises(AuthenticationError):
        client.dbsize()
    return True


def minio_refuses(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/linewarden")
        return connection.getresponse().status == HTTPStatus.FORBIDDEN


def ray_refuses(port):
    """Each of Ray's ports has one of these methods."""
    codes = set()
    with open_channel(f"127.0.0.1:{port}") as channel:
        for method in RAY_METHODS:
            codes.add(channel.unary_unary(method).future(b"", timeout=PATIENCE_S).code())
    return codes == {grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNIMPLEMENTED}


def refusal(data, *arguments):
    with starting(data, *arguments) as up:
        assert up.process.wait(PATIENCE_S) == 2
        return up.errors()


class TestRunning:
    @pytest.fixture(scope="class")
    @classmethod
    def recipe(cls, tmp_path_factory):
        return patient_recipe(tmp_path_factory.mktemp("recipe"))

    @pytest.fixture(scope="class")
    @classmethod
    def up(cls, recipe, tmp_path_factory):
        data = tmp_path_factory.mktemp("up") / f"l'usine 工厂 {'long ' * 20}data"
        with running_up(data, recipe.folder, "--queues", 2, gateways=2) as up:
            yield up

    def test_every_gateway_judges_at_once_and_a_reject_reaches_the_bucket(self, up):
        first, second = up.addresses
        with Client(first) as client:
            verdict = client.inspect(bad_png(), "scratched")
        assert verdict.outcome == OUTCOME_NOT_OK
        assert passes_a_part(second)
        _, frames = eventually(lambda: archived(up, verdict))
        assert bad_png() in frames["top"].SerializeToString()
        assert up.settings().s3_url in up.errors()
        key = json.loads((up.folder / "secrets.json").read_text())["reader_secret_key"]
        minio = up.settings().s3_url.removeprefix("http://")
        assert_only_reads(minio, key, verdict.archive_location)

    def test_it_tells_where_the_console_and_the_metrics_are(self, up):
        assert f"the console is at http://{up.console}" in up.errors()
        assert answers_ok(f"http://{up.console}/")
        assert len(set(up.monitors)) == len(up.settings().queue_urls) == 2
        for monitor in up.monitors:
            assert monitor in up.errors()
            assert answers_ok(f"http://{monitor}/metrics")

    def test_secrets_are_in_one_private_file_and_nowhere_else(self, up):
        file = up.folder / "secrets.json"
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert stat.S_IMODE(up.folder.stat().st_mode) == 0o700
        shown = [up.errors(), json.dumps(up.children())]
        shown += [up.log(child["name"]) for child in up.children()]
        shown += [" ".join(process.cmdline()) for process in up.everything()]
        for secret in json.loads(file.read_text()).values():
            assert not any(secret in text for text in shown)

    def test_every_port_is_on_loopback_and_all_but_the_doors_need_a_secret(self, up):
        refuses = {
            "queue": redis_refuses,
            "ledger": redis_refuses,
            "minio": minio_refuses,
            "ray": ray_refuses,
        }
        listening = set()
        for child in up.children():
            for process in sessions.members(child["pid"]):
                for each in process.net_connections():
                    if each.status == psutil.CONN_LISTEN:
                        listening.add(role := child["role"])
                        assert each.laddr.ip.removeprefix("::ffff:") in ("127.0.0.1", "::1")
                        assert role in DOORS or refuses[role](each.laddr.port), process
        assert listening == {*DOORS, *refuses}
        socket_file = Path(up.settings().triton_address.removeprefix("unix:")).resolve()
        assert socket_file.is_socket()
        assert socket_file.is_relative_to(up.folder)

    def test_a_second_up_leaves_the_folder_alone(self, up, recipe):
        before = up.children()
        assert "another server is using" in refusal(up.folder.parent, recipe.folder)
        assert up.children() == before

    def test_servers_that_die_come_back_and_no_replica_is_restarted_for_it(self, up):
        replicas = [up.find(stage) for stage in STAGES]
        for role in (*DOORS, "queue", "ledger", "minio", "triton"):
            up.find(role)[0].kill()
        eventually(lambda: up.errors().count("is back") == 6)
        eventually(lambda: passes_a_part(up.address))
        assert [up.find(stage) for stage in STAGES] == replicas

    def test_a_replica_that_dies_or_freezes_is_replaced(self, up):
        (dead,), (frozen,), head = up.find("aggregator"), up.find("preprocess"), up.find("ray")
        dead.kill()
        frozen.suspend()
        eventually(lambda: not frozen.is_running())
        eventually(lambda: up.find("preprocess") and passes_a_part(up.address))
        assert up.find("ray") == head

    def test_a_ray_head_that_dies_is_replaced_with_all_its_processes(self, up):
        old = up.find("ray")[0].children(recursive=True)
        up.find("gcs")[0].kill()
        eventually(lambda: "ray is back" in up.errors())
        assert passes_a_part(up.address)
        assert not set(old) & set(up.everything())

    def test_no_process_outlives_a_killed_up(self, up):
        up.stop(signal.SIGKILL)
        eventually(lambda: not up.everything())


def test_ctrl_c_drains_and_the_next_start_goes_on_from_there(tmp_path):
    first, dropped = patient_recipe(tmp_path / "a"), patient_recipe(tmp_path / "b", name="old")
    changed = patient_recipe(tmp_path / "c", deadline_ms=19_000)
    data = tmp_path / "data"
    data.mkdir()
    (data / "ledger.sqlite").write_text("of serve")
    with running_up(data, first.folder, dropped.folder) as up:
        assert "records of `serve`" in up.errors()
        with RecipeAdmin(up.address) as admin:
            admin.activate(admin.push(changed.folder))
        with Client(up.address, recipe="toy") as client:
            verdict = client.inspect(bad_png(), "before")
        addresses = ports(up)
        assert up.stop() == 0
        assert not up.everything()
        assert not up.children()
        stops = [up.log("ray").index(f"{stage} has drained") for stage in STAGES]
        assert stops == sorted(stops)

    # As if that run had been killed, and one of its processes had stayed.
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    leftover = subprocess.Popen(sleeper, cwd=up.folder, start_new_session=True)
    stranger = subprocess.Popen(sleeper, cwd=tmp_path, start_new_session=True)
    pids = [{"pid": leftover.pid}, {"pid": stranger.pid}]
    (up.folder / "plant.json").write_text(json.dumps({"processes": pids}))
    try:
        with running_up(data, first.folder) as up, Client(up.address) as client:
            assert (leftover.poll(), stranger.poll()) == (-signal.SIGKILL, None)
            assert ports(up) == addresses
            assert client.get_verdict("before") == verdict
            eventually(lambda: archived(up, verdict))
            assert client.inspect(good_png(), "after").recipe_version == changed.version
            assert [recipe.name for recipe in client.recipes()] == ["toy"]
            assert f"changed to version {changed.version}" in up.errors()
    finally:
        leftover.kill()
        stranger.kill()
    assert sorted(path.name for path in data.iterdir()) == ["ledger.sqlite", "plant"]
    assert (data / "ledger.sqlite").read_text() == "of serve"


def test_with_tokens_and_mutual_tls_it_listens_on_every_address(tmp_path, monkeypatch):
    recipe, authority = patient_recipe(tmp_path / "recipe"), Authority(tmp_path / "tls")
    token, (certificate, key) = grant(tmp_path / "tokens", "mes", "inspect"), authority.issue("any")
    options = "--tokens", "tokens", "--tls-cert", certificate, "--tls-key", key
    options += "--tls-client-ca", authority.certificate, "--console", "0.0.0.0:0"
    monkeypatch.chdir(tmp_path)  # its children work in other folders
    with starting(tmp_path / "data", recipe.folder, "--listen", "0.0.0.0:0", *options) as up:
        up.wait_until_ready()
        address = up.address.replace("0.0.0.0", "127.0.0.1")
        assert "the console is at https://127.0.0.1:" in up.errors()
        with Client(
            address, credentials=Credentials(token, authority.certificate, certificate, key)
        ) as client:
            assert client.inspect(good_png(), "good").outcome == OUTCOME_OK
        nameless = Credentials("", authority.certificate, certificate, key)
        with (
            Client(address, credentials=nameless) as client,
            refused(grpc.StatusCode.UNAUTHENTICATED),
        ):
            client.inspect(good_png(), "other")


@pytest.mark.parametrize("role", ["queue", "controller"])
def test_a_signal_during_the_start_leaves_no_process(tmp_path, role):
    recipe = patient_recipe(tmp_path / "recipe")
    with starting(tmp_path / "data", recipe.folder, "--listen", "127.0.0.1:0") as up:
        eventually(lambda: up.find(role))
        assert up.stop(signal.SIGTERM) == 0
        assert not up.everything()
        assert "Traceback" not in up.errors()


def test_wrong_input_is_refused_before_anything_starts(tmp_path):
    recipe, data = patient_recipe(tmp_path / "recipe").folder, tmp_path / "data"
    assert "is not a recipe" in refusal(data, tmp_path)
    assert "only loopback" in refusal(data, recipe, "--listen", "0.0.0.0:50051")
    assert "only loopback" in refusal(data, recipe, "--console", "0.0.0.0:8050")
    assert "missing.yaml" in refusal(data, recipe, "--tokens", tmp_path / "missing.yaml")
    assert not data.exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = "{}:{}".format(*taken.getsockname())
        assert "the port is taken" in refusal(data, recipe, "--listen", address)
    assert not (data / "plant" / "logs").exists()
