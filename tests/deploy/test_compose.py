"""The Compose file, and its commands, environment and health checks as local processes."""

import json

import pytest

from deploy import plant
from deploy.compose import Services, project
from deploy.sandbox import own_network
from linewarden.plant.servers.server import answers_ok
from support.up import attempts

SHARED = {"secrets", "gateway", "console", "queue", "ledger", "minio", "reader"}


def test_the_gpu_profile_takes_the_place_of_the_cpus_services():
    assert project()["services"].keys() == SHARED | {"ray", "triton"}
    services = project("--profile", "gpu")["services"]
    assert services.keys() == SHARED | {"ray-gpu", "triton-gpu"}
    assert services["ray-gpu"]["environment"]["LINEWARDEN_DEVICE"] == "gpu"
    assert services["triton-gpu"]["deploy"]["resources"]["reservations"]["devices"]


def test_every_service_is_confined_and_publishes_on_loopback_alone():
    services = project("--profile", "*")["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert {port["target"] for port in ports} == {50051, 9464, 8050, 9000}
    for service in services.values():
        assert (service["read_only"], service["user"]) == (True, "10001:10001")
    for triton in (services["triton"], services["triton-gpu"]):
        assert triton["network_mode"] == "none"
        assert "/secrets" not in json.dumps(triton)


@pytest.mark.slow
def test_secrets_are_made_once_and_differ_between_hosts(image, tmp_path):
    def made(host):
        services = Services(project(), image, tmp_path / host)
        services.containers("secrets")[0].start().finish()
        files = list(services.volume("secrets").iterdir())
        assert all(file.stat().st_mode & 0o077 == 0 for file in files)
        return {file.read_text() for file in files} - {""}

    first = made("one")
    assert len(first) == 9
    assert made("one") == first
    assert not made("another") & first


@pytest.mark.ray
@pytest.mark.slow
def test_its_services_make_a_plant_and_drain(image, tmp_path):
    with own_network(), Services(project(LINEWARDEN_QUEUES="2"), image, tmp_path) as services:
        services.up()
        secrets, at = services.volume("secrets"), services.hosts
        (gateway,) = services.started["gateway"]
        client = plant.with_work(gateway, tmp_path / "work")
        server = {"LINEWARDEN_SERVER": "127.0.0.1:50051"}
        admin = server | {"LINEWARDEN_TOKEN_FILE": "/secrets/admin_token"}

        reject = plant.judge_two_parts(client, **admin)
        assert b"queue-1" in client.execute("linewarden", "status", **admin)
        key = (secrets / "linewarden_reader_secret_key").read_text()
        plant.assert_only_reads("127.0.0.1:9000", key, reject["archive_location"])
        assert answers_ok("http://127.0.0.1:8050/")
        plant.assert_refused(client, **server)
        redis = [at["linewarden-queue-1"], at["linewarden-queue-2"], at["ledger"]]
        plant.assert_closed(redis, at["minio"])

        for name in ("gateway", "console", "ray", "triton", "ledger"):
            (container,) = services.started[name]
            assert container.stop() == 0, container.log()
            if name in ("gateway", "console", "ledger"):
                assert not services.is_healthy(name, container)
        assert attempts() == 0
