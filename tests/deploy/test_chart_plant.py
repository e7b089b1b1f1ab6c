"""The rendered chart's commands, environment, probes and Serve config, as local processes."""

import asyncio
import os
from base64 import b64encode
from contextlib import ExitStack
from dataclasses import replace
from http import HTTPStatus

import pytest

from deploy import plant
from deploy.cluster import NAME, of_kind, render
from deploy.pods import Pods
from deploy.sandbox import Container, own_network
from deploy.tools import Failed
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.plant.ledger import RedisLedger
from linewarden.plant.servers.fetch import triton_home
from linewarden.plant.servers.server import answers_ok
from support.access import Authority
from support.up import attempts
from support.waiting import eventually

pytestmark = [pytest.mark.ray, pytest.mark.slow]

SERVER = {"LINEWARDEN_SERVER": f"{NAME}-gateway:50051"}


def as_admin(pods):
    return SERVER | {"LINEWARDEN_TOKEN": pods.secret(f"{NAME}-tokens", "admin")}


def helm_test(pods):
    container = pods.container("test").container
    return container.execute(*container.argv, COLUMNS="200").decode()


class TestOneLine:
    @pytest.fixture(scope="class")
    @classmethod
    def pods(cls, image, tmp_path_factory):
        objects = render("one-line", values={"queue.count": 2, "queue.lines": {"default": 1}})
        with own_network(), Pods(objects, image, tmp_path_factory.mktemp("pods")) as pods:
            # A draining worker waits for another to take over, until 30 s of this time are left.
            for each in pods.templates["worker"]["spec"]["containers"][0]["env"]:
                if each["name"] == "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S":
                    each["value"] = "30"
            pods.start("queue-0", "queue-1", "ledger-0", "minio-0", "head")
            pods.start("gateway", "console-0", "reader", "worker")
            pods.started["reader"].container.finish()
            pods.serve("PUT")

            def runs():
                application = pods.serve()["applications"]["linewarden"]
                assert application["status"] != "DEPLOY_FAILED", application["message"]
                return application["status"] == "RUNNING"

            eventually(runs, 300, pause=2)
            yield pods

    def test_helm_test_passes_and_a_reject_reaches_a_data_team(self, pods, tmp_path):
        assert "queue-1" in helm_test(pods)
        client = plant.with_work(pods.container("test").container, tmp_path)
        reject = plant.judge_two_parts(client, **as_admin(pods))
        key = pods.secret(f"{NAME}-servers", "reader-secret-key")
        plant.assert_only_reads(
            f"{pods.addresses['minio-0']}:9000", key, reject["archive_location"]
        )

    def test_every_server_wants_its_secret_and_triton_is_on_loopback(self, pods):
        plant.assert_refused(pods.container("test").container, **SERVER, LINEWARDEN_TOKEN="")
        at = pods.addresses
        plant.assert_closed([at["queue-0"], at["queue-1"], at["ledger-0"]], at["minio-0"])
        assert plant.status_of(at["head"], 8265, "/api/jobs/") == HTTPStatus.UNAUTHORIZED
        sockets = pods.started["triton"].container.main().net_connections()
        assert {each.laddr.ip.removeprefix("::ffff:") for each in sockets} == {"127.0.0.1"}

    def test_a_frozen_triton_or_gateway_fails_its_probe(self, pods):
        for name in ("triton", "gateway"):
            process = pods.started[name].container.main()
            process.suspend()
            try:
                assert not pods.started[name].passes("livenessProbe")
            finally:
                process.resume()
            eventually(lambda name=name: pods.started[name].passes("livenessProbe"))

    def test_a_worker_drains_and_the_gateway_stays_ready_but_fails_helm_test(self, pods):
        worker, gateway = pods.started["worker"].container, pods.started["gateway"]
        worker.stop()
        assert "preprocess has drained" in worker.log()
        assert gateway.passes("readinessProbe")
        with pytest.raises(Failed, match=r"preprocess +unwell"):
            eventually(lambda: not helm_test(pods))
        assert gateway.container.stop() == 0

    def test_nothing_has_called_home(self, pods):
        assert attempts() == 0


def test_rays_autoscaler_understands_the_cluster():
    from ray.autoscaler._private.kuberay.autoscaling_config import (
        _derive_autoscaling_config_from_ray_cr as derive,
    )

    (service,) = of_kind(render("twenty-lines"), "RayService").values()
    cluster = {"metadata": service["metadata"], "spec": service["spec"]["rayClusterConfig"]}
    workers = derive(cluster)["available_node_types"]["gpu"]
    assert (workers["min_workers"], workers["max_workers"]) == (2, 8)
    assert (workers["resources"]["CPU"], workers["resources"]["GPU"]) == (10, 1)


def test_the_gpu_tritons_arguments_start_the_cpus_build_of_it(image, tmp_path):
    (prefix,) = (image.root / "opt/linewarden/tools").glob("triton-*[0-9]")
    programs = "/" / triton_home(prefix).relative_to(image.root) / "bin"
    with own_network(), Pods(render(values={"tls.enabled": False}), image, tmp_path) as pods:
        triton = pods.started["triton"] = pods.container("worker", "triton")
        triton.container.environment["PATH"] = f"{programs}:{os.defpath}"
        triton.container.start()
        triton.wait()


def test_a_restored_ledger_has_the_backups_verdicts_and_a_later_id(image, tmp_path):
    async def record(*parts):
        ledger = RedisLedger(url, 2**20, 2**20)
        await ledger.open()
        for part in parts:
            await ledger.record(Verdict(line="a", part_id=part, outcome=OUTCOME_OK), {})
        entries = await ledger.after("", "", 10)
        await ledger.close()
        return {verdict.part_id: cursor for cursor, verdict in entries}

    with own_network(), Pods(render(values={"tls.enabled": False}), image, tmp_path) as pods:
        password = pods.secret(f"{NAME}-servers", "ledger-password")
        url = f"redis://:{password}@{pods.addresses['ledger-0']}"
        pods.start("ledger-0")
        redis = pods.started["ledger-0"].container
        script = redis.argv[:2]
        asyncio.run(record("kept"))
        backup = redis.execute(*script, "backup")
        lost = asyncio.run(record("lost"))["lost"]
        with pytest.raises(Failed):
            redis.execute(*script, "restore", stdin=backup[:-20])
        assert "lost" in asyncio.run(record())

        redis.execute(*script, "restore", stdin=backup)
        redis.finish()
        pods.start("ledger-0")
        after = asyncio.run(record("next"))
        assert after.keys() == {"kept", "next"}
        assert after["next"] > lost
        pods.started["ledger-0"].container.kill()
        pods.start("ledger-0")
        assert asyncio.run(record()) == after


def secret(name, **texts):
    data = {key.replace("_", "."): b64encode(text.encode()).decode() for key, text in texts.items()}
    return {"kind": "Secret", "metadata": {"name": name}, "data": data}


def test_external_servers_over_tls_and_clients_with_certificates(image, tmp_path):
    authority = Authority(own := tmp_path / "own")
    (certificate, key), ca = authority.issue("any"), authority.certificate.read_text()
    (own / "public.crt").write_text(certificate.read_text())
    (own / "private.key").write_text(key.read_text())
    password, ports = os.urandom(12).hex(), {"queue": 7001, "ledger": 7002}
    values = {
        "archive.external.url": "https://127.0.0.1:9000",
        "tls.clientSecret": "clients",
        "gateway.journalClaim": "journals",
    }
    objects = [
        *render("external", values=values),
        *(
            secret(f"plant-{n}", url=f"rediss://:{password}@127.0.0.1:{p}")
            for n, p in ports.items()
        ),
        secret("plant-s3", **{"access-key": "plant", "secret-key": password}),
        secret("plant-ca", ca_crt=ca),
        secret("clients", ca_crt=ca, tls_crt=certificate.read_text(), tls_key=key.read_text()),
    ]
    redis = f"redis-server --port 0 --requirepass {password} --tls-auth-clients no"
    redis += " --tls-cert-file public.crt --tls-key-file private.key --tls-port"
    durable = "--appendonly yes --appendfsync always"
    commands = [f"{redis} {ports['queue']}", f"{redis} {ports['ledger']} {durable}"]
    commands.append("minio server --address 127.0.0.1:9000 --certs-dir . buckets")
    keys = {"MINIO_ROOT_USER": "plant", "MINIO_ROOT_PASSWORD": password, "MINIO_BROWSER": "off"}
    quiet = {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}
    server = Container(image, own, environment=keys | quiet, mounts=[(own, "/data", True)])
    with own_network(), Pods(objects, image, tmp_path) as pods, ExitStack() as stack:
        for command in commands:
            stack.callback(replace(server, argv=command.split()).start().kill)
        assert pods.templates.keys() == {"gateway", "console-0", "head", "worker", "test"}
        eventually(lambda: answers_ok("https://127.0.0.1:9000/minio/health/cluster"))
        pods.start("gateway")
        client = plant.with_work(pods.container("test").container, tmp_path / "work")
        version = client.execute("linewarden", "recipes", "push", "/work/recipe", **as_admin(pods))
        assert (own / "buckets/inspection/recipes/v1" / version.decode().strip()).is_dir()
        assert version.strip() in client.execute("linewarden", "recipes", "list", **as_admin(pods))
        assert (tmp_path / "journals" / "0" / "lock").exists()
        nameless = {"LINEWARDEN_CLIENT_CERT": "", "LINEWARDEN_CLIENT_KEY": ""}
        with pytest.raises(Failed, match="UNAVAILABLE"):
            client.execute("linewarden", "recipes", "list", **as_admin(pods), **nameless)
