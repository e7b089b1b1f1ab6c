"""What Docker would do with the Compose file, done with local processes."""

import json
from contextlib import suppress
from dataclasses import replace
from graphlib import TopologicalSorter

from deploy.sandbox import Container
from deploy.tools import ROOT, Failed, output, program


def project(*options, **variables):
    """As Compose itself resolves it, with no .env."""
    files = "--file", ROOT / "docker-compose.yml", "--env-file", "/dev/null"
    command = program("docker-compose"), *files, *options, "config", "--format", "json"
    text = output(*command, "--no-env-resolution", env={"HOME": "/nonexistent"} | variables)
    return json.loads(text.replace(b"$$", b"$"))


def argv_of(service):
    return [*(service.get("entrypoint") or []), *(service.get("command") or [])]


def check_of(service):
    kind, *rest = service["healthcheck"]["test"]
    return rest if kind == "CMD" else ["sh", "-c", *rest]


class Services:
    """Each replica has an address on loopback, to which its name and its service's lead."""

    def __init__(self, resolved, image, folder):
        self._project, self._image, self._folder = resolved, image, folder
        self.services, self.started = resolved["services"], {}
        self._replicas = {
            name: [
                f"{resolved['name']}-{name}-{number + 1}"
                for number in range(service.get("deploy", {}).get("replicas", 1))
            ]
            for name, service in self.services.items()
        }
        every = (replica for replicas in self._replicas.values() for replica in replicas)
        self.hosts = {replica: f"127.0.1.{number}" for number, replica in enumerate(every, 1)}
        self.hosts |= {name: self.hosts[replicas[0]] for name, replicas in self._replicas.items()}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replicas in self.started.values():
            for container in replicas:
                container.kill()

    def volume(self, name):
        (folder := self._folder / "volumes" / name).mkdir(parents=True, exist_ok=True)
        return folder

    def containers(self, name):
        """Not yet started."""
        return [self._container(self.services[name], each) for each in self._replicas[name]]

    def up(self):
        """As `up --wait` does."""
        needs = {
            name: {
                other: how
                for other, how in service.get("depends_on", {}).items()
                if other in self.services
            }
            for name, service in self.services.items()
        }
        for name in TopologicalSorter(needs).static_order():
            for other, how in needs[name].items():
                if how["condition"] != "service_started":
                    self._wait(other)
            self.started[name] = [each.start() for each in self.containers(name)]
        for name in self.services:
            self._wait(name)

    def is_healthy(self, name, container):
        with suppress(Failed):
            container.execute(*check_of(self.services[name]))
            return True
        return False

    def _wait(self, name):
        for container in self.started[name]:
            if "healthcheck" in self.services[name]:
                container.wait_until(lambda each=container: self.is_healthy(name, each))
            else:
                container.finish()

    def _container(self, service, replica):
        mounts = [
            (self.volume(each["source"]), each["target"], not each.get("read_only"))
            for each in service.get("volumes", [])
        ]
        for target in (each.partition(":")[0] for each in service["tmpfs"]):
            mounts.append((self.volume(f"{replica}{target}"), target, True))
        for each in service.get("configs", []):
            mounts.append((self._project["configs"][each["source"]]["file"], each["target"], False))
        options = ["--unshare-net"] if service.get("network_mode") == "none" else []
        image = replace(self._image, workdir=service.get("working_dir", self._image.workdir))
        folder, argv, environment = self._folder / replica, argv_of(service), service["environment"]
        return Container(image, folder, argv, environment, mounts, replica, self.hosts, options)
