"""The chart against a real kube-apiserver that has KubeRay's schema."""

import gzip
import json
from base64 import b64decode

import pytest
import yaml
from cryptography import x509

from deploy.cluster import (
    NAME,
    RELEASE,
    of_kind,
    pod_templates,
    render,
    running_cluster,
    value_arguments,
)
from deploy.tools import CHART, Failed
from linewarden.access.tokens import digest, parse_tokens

pytestmark = pytest.mark.slow


def schemaless(kind):
    """Stands in for a definition of the Prometheus operator's, and checks no field."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster(data, tmp_path_factory):
    kuberay = gzip.decompress((data / "kuberay" / "ray.io_rayservices.yaml.gz").read_bytes())
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.kubectl("create", "-f", "-", stdin=kuberay)
        cluster.create([schemaless("ServiceMonitor"), schemaless("PrometheusRule")])
        cluster.kubectl("wait", "crd", "--all", "--for=condition=Established", "--timeout=120s")
        yield cluster


class Release:
    def __init__(self, cluster, *examples):
        self._cluster, self._examples, self.namespace = cluster, examples, cluster.new_namespace()

    def helm(self, verb, *arguments):
        return self._cluster.helm(self.namespace, verb, RELEASE, *arguments)

    def apply(self, verb, values=None):
        return self.helm(verb, CHART, *value_arguments(self._examples, values or {}))

    def secrets(self):
        found = self._cluster.get(self.namespace, "secrets", "-l", "app.kubernetes.io/name")[
            "items"
        ]
        return {
            (each["metadata"]["name"].removeprefix(f"{NAME}-"), key): b64decode(value)
            for each in found
            for key, value in each["data"].items()
        }

    def images(self):
        found = self._cluster.get(self.namespace, "deployments,rayservices")["items"]
        return {each["spec"]["containers"][0]["image"] for each in pod_templates(found).values()}


@pytest.fixture(scope="module")
def releases(cluster):
    return lambda *examples: Release(cluster, *examples)


@pytest.mark.parametrize("example", ["twenty-lines", "one-line", "external"])
def test_install_upgrade_and_rollback_keep_the_secrets(cluster, releases, example):
    release = releases(example)
    assert "recipes activate" in release.apply("install")
    first, images = release.secrets(), release.images()
    assert len(set(first.values())) == len(first) >= 13

    release.apply("upgrade", {"image.tag": "next"})
    assert (release.images(), release.secrets()) == ({"linewarden:next"}, first)
    for each in cluster.get(release.namespace, "statefulsets")["items"]:
        is_redis = each["spec"]["template"]["spec"]["containers"][0]["name"] == "redis"
        assert each["metadata"]["generation"] == (1 if is_redis else 2)  # Redis is not restarted
    release.helm("rollback", "1")
    assert (release.images(), release.secrets()) == (images, first)

    # The RayService's schema does not know whether a template makes a pod that would be admitted.
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
        for name, template in pod_templates(render(example)).items()
    ]
    for pod in pods:
        if pod["metadata"]["name"] in ("console", "ledger", "minio"):
            pod["spec"]["volumes"].append({"name": "data", "emptyDir": {}})  # for its claim
    cluster.create(pods, "--dry-run=server", "-n", release.namespace)


def test_tokens_and_hosts_change_alone_and_a_new_install_finds_the_old_secrets(releases):
    release, mes = releases(), {"roles": ["inspect"], "lines": ["007", "l'usine: 工厂"]}
    release.apply("install")
    first = release.secrets()
    values = {"tokens.mes": mes, "tokens.admin": None, "tls.hosts": ["mes.example", "192.0.2.7"]}
    release.apply("upgrade", values)
    second = release.secrets()

    changed = {
        key
        for _, key in first.keys() | second.keys()
        if first.get((_, key)) != second.get((_, key))
    }
    assert changed == {"admin", "mes", "tokens.yaml", "tls.crt", "tls.key"}
    tokens = {each.name: each for each in parse_tokens(CHART, second["tokens", "tokens.yaml"])}
    assert tokens.keys() == {"mes", "monitor"}
    assert tokens["mes"].lines == mes["lines"]
    assert tokens["mes"].sha256 == digest(second["tokens", "mes"].decode())
    certificate = x509.load_pem_x509_certificate(second["tls", "tls.crt"])
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(first["tls", "ca.crt"]))
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {"mes.example", "192.0.2.7"} <= {str(name.value) for name in names}

    release.helm("uninstall")
    release.apply("install", values)
    assert release.secrets() == second


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ({"ray.workers.tolerations": [{"keey": "gpu"}]}, "keey"),
        ({"networkPolicy.egress": [{"to": [{"ipBlock": {"cidr": "plant"}}]}]}, "cidr"),
        ({"gateway.resources.limits.memory": "1Mi"}, "memory limit"),
    ],
)
def test_the_server_refuses_what_the_chart_passes_on(releases, values, fault):
    with pytest.raises(Failed, match=fault):
        releases().apply("install", values | {"tls.enabled": False})


def test_monitoring_takes_the_rules_and_the_dashboard_as_they_are():
    objects = render("twenty-lines", values={"monitoring.labels": {"release": "prometheus"}})
    (rules,), (scraping,) = (
        of_kind(objects, k).values() for k in ("PrometheusRule", "ServiceMonitor")
    )
    assert rules["spec"] == yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    assert scraping["metadata"]["labels"]["release"] == "prometheus"
    ports = [p["name"] for s in of_kind(objects, "Service").values() for p in s["spec"]["ports"]]
    assert [ports.count(each["port"]) for each in scraping["spec"]["endpoints"]] == [1, 1]
    dashboard = of_kind(objects, "ConfigMap")[f"{NAME}-dashboard"]["data"]["linewarden.json"]
    assert json.loads(dashboard) == json.loads((CHART / "files" / "dashboard.json").read_text())
