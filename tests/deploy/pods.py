"""What a kubelet and KubeRay would do with the chart's objects, done with local processes.

Each pod has an address on loopback, to which the names of the Services that select it lead.
"""

import json
import re
import urllib.request
from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass

import yaml

from deploy.cluster import NAME, containers, of_kind, pod_templates
from deploy.sandbox import START_S, Container
from deploy.tools import Failed
from linewarden.plant.servers.server import answers_ok

# Told that it is on one machine, Ray asks the kernel for no route to the internet to find its own
# address, but `ray start` then refuses to join a head. This lifts the refusal in that process.
_JOIN_ON_ONE_MACHINE = """
from ray._private import ray_constants, services
from ray.scripts.scripts import main
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda _=None: "127.0.0.1"
main()
"""


@dataclass
class Probed:
    """A container, and what the chart says of it."""

    container: Container
    spec: dict
    address: str

    def passes(self, probe):
        if "exec" in (action := self.spec[probe]):
            with suppress(Failed):
                self.container.execute(*action["exec"]["command"])
                return True
            return False
        get = action["httpGet"]
        port = {each["name"]: each["containerPort"] for each in self.spec["ports"]}
        at = f"{self.address}:{port.get(get['port'], get['port'])}"
        return answers_ok(f"{get.get('scheme', 'http').lower()}://{at}{get['path']}")

    def wait(self):
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            if probe in self.spec:
                self.container.wait_until(lambda probe=probe: self.passes(probe))


class Pods:
    """A pod is named by its component, with its number if it is in a StatefulSet."""

    def __init__(self, objects, image, folder):
        self._objects, self._image, self._folder = objects, image, folder
        self._ray = of_kind(objects, "RayService")[f"{NAME}-ray"]["spec"]
        self.templates, self.started = pod_templates(objects), {}
        for name, each in of_kind(objects, "StatefulSet").items():
            template = self.templates.pop(component := name.removeprefix(f"{NAME}-"))
            claims = [claim["metadata"] for claim in each["spec"].get("volumeClaimTemplates", [])]
            spec = template["spec"] | {"volumes": template["spec"]["volumes"] + claims}
            for number in range(each["spec"]["replicas"]):
                own = {"statefulset.kubernetes.io/pod-name": f"{name}-{number}"}
                metadata = {"labels": template["metadata"]["labels"] | own}
                self.templates[f"{component}-{number}"] = {"metadata": metadata, "spec": spec}
        self.addresses = {pod: f"127.0.1.{n}" for n, pod in enumerate(self.templates, 1)}
        self.addresses |= {"head": "127.0.0.1", "worker": "127.0.0.1"}
        self.hosts = self.addresses | dict(map(self._route, of_kind(objects, "Service").values()))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self.started.values():
            each.container.kill()

    def secret(self, name, key):
        return b64decode(of_kind(self._objects, "Secret")[name]["data"][key]).decode()

    def container(self, pod, name=None):
        """Not yet started. By default it is the pod's main one."""
        template = self.templates[pod]
        *_, spec = (each for each in containers(template) if name in (None, each["name"]))
        volumes = {each["name"]: each for each in template["spec"].get("volumes", [])}
        mounts = [
            (self._volume(pod, volumes[each["name"]]), each["mountPath"], not each.get("readOnly"))
            for each in spec.get("volumeMounts", [])
        ]
        argv, environment = spec.get("command"), self._environment(spec["env"])
        if spec["name"] == "ray":
            argv, environment = self._ray_node(pod, environment)
        folder = self._folder / pod / spec["name"]
        container = Container(self._image, folder, argv, environment, mounts, pod, self.hosts)
        container.options.append("--as-pid-1")
        return Probed(container, spec, self.addresses[pod])

    def start(self, *pods):
        """All at once, and each one's sidecar first. Returns when every probe passes."""
        for pod in pods:
            for sidecar in self.templates[pod]["spec"].get("initContainers", []):
                self._start(sidecar["name"], self.container(pod, sidecar["name"])).wait()
            self._start(pod, self.container(pod))
        for pod in pods:
            self.started[pod].wait()

    def serve(self, method="GET"):
        """Asks the head's dashboard as KubeRay does. A PUT deploys the Serve config."""
        token = self.started["head"].container.environment["RAY_AUTH_TOKEN"]
        config = json.dumps(yaml.safe_load(self._ray["serveConfigV2"])).encode()
        request = urllib.request.Request(
            "http://127.0.0.1:8265/api/serve/applications/",
            config if method == "PUT" else None,
            {"x-ray-authorization": f"Bearer {token}", "content-type": "application/json"},
            method=method,
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=START_S
        ) as answer:
            return json.loads(answer.read() or "{}")

    def _start(self, name, probed):
        self.started[name] = probed
        probed.container.start()
        return probed

    def _route(self, service):
        selector = service["spec"]["selector"].items()
        (pod,) = (
            p for p, t in self.templates.items() if selector <= t["metadata"]["labels"].items()
        )
        (container,) = self.templates[pod]["spec"]["containers"]
        ports = {each["name"]: each["containerPort"] for each in container["ports"]}
        assert all(each["port"] == ports[each["targetPort"]] for each in service["spec"]["ports"])
        return service["metadata"]["name"], self.addresses[pod]

    def _environment(self, variables):
        found = {}
        for each in variables:
            if source := each.get("valueFrom"):
                found[each["name"]] = self.secret(**source["secretKeyRef"])
            else:
                found[each["name"]] = re.sub(r"\$\((\w+)\)", lambda m: found[m[1]], each["value"])
        return found

    def _volume(self, pod, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        folder = self._folder / (claim or f"{pod}/volume-{volume['name']}")
        if not folder.exists():
            folder.mkdir(parents=True)
            for source in volume.get("projected", {}).get("sources", [volume]):
                secret, files = source.get("secret"), source.get("configMap")
                for item in (secret or files or {}).get("items", []):
                    if secret:
                        text = self.secret(secret.get("name") or secret["secretName"], item["key"])
                    else:
                        text = of_kind(self._objects, "ConfigMap")[files["name"]]["data"][
                            item["key"]
                        ]
                    (folder / item["path"]).write_text(text)
        return folder

    def _ray_node(self, pod, environment):
        """The command and the variables that KubeRay adds."""
        cluster = self._ray["rayClusterConfig"]
        if pod == "head":
            group, start = cluster["headGroupSpec"], ["ray", "start", "--head", "--no-monitor"]
            usual = {"dashboard-host": "0.0.0.0"}
        else:
            group, start = (
                cluster["workerGroupSpecs"][0],
                ["python", "-c", _JOIN_ON_ONE_MACHINE, "start"],
            )
            usual = {"address": "127.0.0.1:6379"}
        parameters = usual | {"metrics-export-port": 8080} | group["rayStartParams"]
        argv = [*start, "--block", *(f"--{name}={value}" for name, value in parameters.items())]
        return argv, environment | {
            "RAY_AUTH_MODE": cluster["authOptions"]["mode"],
            "RAY_AUTH_TOKEN": self.secret(cluster["authOptions"]["secretName"], "auth_token"),
            "RAY_ADDRESS": "127.0.0.1:6379",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
