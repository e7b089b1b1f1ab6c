"""A real kube-apiserver and etcd on loopback, with no controller and no node, and Helm."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import yaml

from deploy.tools import CHART, Failed, output, program
from support.access import Authority
from support.real import free_port
from support.waiting import eventually

RELEASE = "plant"
NAME = f"{RELEASE}-linewarden"


def value_arguments(examples, values):
    files = (f"--values={CHART / 'examples' / example}.yaml" for example in examples)
    return [*files, *(f"--set-json={key}={json.dumps(value)}" for key, value in values.items())]


def render(*examples, values=None):
    """The chart's objects for these example files and values, which are given by their paths."""
    command = program("helm"), "template", RELEASE, CHART, *value_arguments(examples, values or {})
    return list(filter(None, yaml.load_all(output(*command), yaml.CSafeLoader)))


def of_kind(objects, kind):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def pod_templates(objects):
    """By component, and `head` and `worker` for Ray."""
    found = {}
    for each in objects:
        spec = each.get("spec")
        if each["kind"] == "RayService":
            found["head"] = spec["rayClusterConfig"]["headGroupSpec"]["template"]
            (workers,) = spec["rayClusterConfig"]["workerGroupSpecs"]
            found["worker"] = workers["template"]
        elif each["kind"] in ("Deployment", "StatefulSet", "Job", "Pod"):
            component = each["metadata"]["labels"]["app.kubernetes.io/component"]
            found[component] = spec.get("template", each)
    return found


def containers(template):
    return [*template["spec"].get("initContainers", []), *template["spec"]["containers"]]


class Cluster:
    def __init__(self, folder):
        self._environment = {"HOME": str(folder), "KUBECONFIG": str(folder / "config")}

    def helm(self, namespace, *arguments):
        return output(program("helm"), "-n", namespace, *arguments, env=self._environment).decode()

    def kubectl(self, *arguments, stdin=b""):
        return output(program("kubectl"), *arguments, stdin=stdin, env=self._environment).decode()

    def get(self, namespace, *what):
        return json.loads(self.kubectl("-n", namespace, "get", *what, "-o", "json"))

    def create(self, objects, *options):
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).encode()
        self.kubectl("create", "--validate=strict", "-f", "-", *options, stdin=listing)

    def new_namespace(self):
        """It admits only pods that meet the `restricted` security standard."""
        name = f"test-{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        account = {"name": "default", "namespace": name}
        self.create(
            [
                {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata},
                {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
            ]
        )
        return name

    def answers(self, *arguments):
        with suppress(Failed):
            self.kubectl(*arguments)
            return True
        return False


@contextmanager
def running_cluster(folder):
    token, authority = secrets.token_hex(16), Authority(folder)
    certificate, key = authority.issue("apiserver")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    port, store, peers = free_port(), *(f"http://127.0.0.1:{free_port()}" for _ in range(2))
    server = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(authority.certificate),
    }
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").touch(0o600)
    (folder / "config").write_text(json.dumps(config))
    options = {
        "etcd": {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peers,
        },
        "kube-apiserver": {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "token-auth-file": folder / "tokens.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "test",
            "service-account-key-file": certificate,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.0.0.0/16",
        },
    }
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("ab"))
        for name, given in options.items():
            command = [program(name), *(f"--{option}={value}" for option, value in given.items())]
            process = subprocess.Popen(command, env={"PATH": os.defpath}, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)

        def is_ready():
            assert process.poll() is None, (folder / "log").read_text()[-3000:]
            return cluster.answers("get", "--raw", "/readyz")

        cluster = Cluster(folder)
        eventually(is_ready, pause=1)
        yield cluster
