"""What the chart makes of its values, and which it refuses."""

import json

import pytest

from deploy.cluster import containers, of_kind, pod_templates, render
from deploy.tools import CHART, Failed
from linewarden.plant.settings import PREFIX, Settings

NO_TLS = {"tls.enabled": False}  # its keys take most of the time that rendering does


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"device": "tpu"}, "/device"),
        ({"gatway.minReplicas": 3}, "gatway"),
        ({"gateway.minReplicas": 0}, "/gateway/minReplicas"),
        ({"gateway.minReplicas": 7}, "gateway.minReplicas is above"),
        ({"gateway.resources.requests.cpu": "lots"}, "/requests/cpu"),
        ({"ray.minReplicas": 3, "ray.workers.max": 1}, "do not fit"),
        ({"settings.OK_SAMPEL": 0.5}, "OK_SAMPEL"),
        ({"settings.OK_SAMPLE": 2}, "/settings/OK_SAMPLE"),
        ({"ledger.storage": "20"}, "/ledger/storage"),
        ({"queue.lines": {"filler-2": 1}}, "queue.count is 1"),
        ({"tokens.mes": {"roles": ["root"], "lines": "all"}}, "/tokens/mes/roles"),
        ({"tokens.mes": {"roles": ["inspect"]}}, "lines"),
        ({"tokens.monitor": {"roles": ["inspect"], "lines": "all"}}, "monitor"),
        ({"tls.clientSecret": "clients"}, "needs tls.enabled"),
        ({"ledger.externalSecret": "ledger"}, "networkPolicy.egress"),
        ({"archive.external.url": "https://s3.example"}, "both its url and its secret"),
        ({"archive.external.url": "https://key:secret@s3.example"}, "/archive/external/url"),
    ],
)
def test_bad_values_are_refused_by_name(values, fault):
    with pytest.raises(Failed, match=fault):
        render(values=NO_TLS | values)


def test_no_secret_has_a_default():
    first, second = (
        {
            value
            for each in of_kind(render(values=NO_TLS), "Secret").values()
            for value in each["data"].values()
        }
        for _ in range(2)
    )
    assert first and not first & second


def test_with_secrets_of_the_users_the_chart_renders_the_same_each_time():
    values = {f"existingSecrets.{name}": f"our-{name}" for name in ("servers", "tokens", "tls")}
    objects = render(values=values)
    assert objects == render(values=values)
    assert not of_kind(objects, "Secret")


def test_one_value_takes_every_gpu_away():
    on_gpu, on_cpu = (render(values=NO_TLS | {"device": device}) for device in ("gpu", "cpu"))
    triton, ray = containers(pod_templates(on_gpu)["worker"])
    assert triton["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert "nvidia" not in json.dumps(ray) + json.dumps(on_cpu)


def test_every_variable_is_a_setting_that_takes_its_value(monkeypatch):
    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]
    assert {name.lower() for name in schema["properties"]} - Settings.model_fields.keys() == {
        "log_level"
    }
    values = {
        "settings.LEDGER_MIB": 2_000_000,
        "settings.OK_SAMPLE": 0.25,
        "queue.lines": {"é 1": 1},
    }
    pods = pod_templates(render("twenty-lines", values=values))
    for pod in ("gateway", "console", "worker"):
        for each in containers(pods[pod])[-1]["env"]:
            if each["name"].startswith(PREFIX):
                assert each["name"].removeprefix(PREFIX).lower() in Settings.model_fields
                monkeypatch.setenv(each["name"], each.get("value", "secret"))
    settings = Settings.read()
    assert (settings.ledger_mib, settings.ok_sample) == (2_000_000, 0.25)
    assert (settings.queue_lines, len(settings.queue_urls)) == ({"é 1": 1}, 2)


def test_containers_are_read_only_and_ask_for_resources():
    for template in pod_templates(render(values=NO_TLS)).values():
        for each in containers(template):
            assert each["securityContext"]["readOnlyRootFilesystem"]
            assert each["resources"]["requests"].keys() == {"cpu", "memory"}


def selects(selector, labels):
    among = selector.get("matchExpressions", [])
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in among
    )


def test_network_policies_admit_only_those_who_need_a_server():
    objects = render(values=NO_TLS)
    pods = {name: each["metadata"]["labels"] for name, each in pod_templates(objects).items()}
    pods["stranger"] = {}
    policies = [each["spec"] for each in of_kind(objects, "NetworkPolicy").values()]

    def admitted(target, port):
        own = [each for each in policies if selects(each["podSelector"], pods[target])]
        assert any("Egress" in each["policyTypes"] for each in own)
        rules = [rule for each in own for rule in each.get("ingress", [])]
        return {
            name
            for rule in rules
            if {"port": port} in rule.get("ports", [{"port": port}])
            for peer in rule.get("from", [{"podSelector": {}}])
            for name, labels in pods.items()
            if selects(peer["podSelector"], labels)
        }

    services = {"gateway", "console", "head", "worker"}
    assert admitted("queue", 6379) == admitted("ledger", 6379) == services
    assert admitted("minio", 9000) == services | {"reader"}
    assert admitted("head", 6379) == admitted("head", 8265) == {"head", "worker"}
    assert admitted("gateway", 50051) == admitted("console", 8050) == pods.keys()
