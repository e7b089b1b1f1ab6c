"""The Dockerfile's steps, run in an empty root."""

import tomllib

import pytest
import yaml

from deploy.cluster import containers, of_kind, pod_templates, render
from deploy.compose import argv_of, check_of, project
from deploy.sandbox import Container
from deploy.tools import CHART, ROOT, Failed

pytestmark = pytest.mark.slow

OF_DEBIAN = {"bash", "sh", "sleep", "test"}
OF_NVIDIA = {"tritonserver"}
CALLED_INDIRECTLY = {"ray", "redis-server", "redis-cli", "redis-check-rdb"}  # by KubeRay, redis.sh
IF_IT_COMPILES = """
import sys, numpy
from linewarden.preprocess.locate.overlap import Footprint
Footprint(numpy.eye(2)).overlaps(numpy.ones(4), numpy.ones((1, 4)))
print("numba" in sys.modules)
"""


@pytest.fixture
def container(image, tmp_path):
    (tmp_path / "tmp").mkdir()
    return Container(image, tmp_path, mounts=[(tmp_path / "tmp", "/tmp", True)])


def commands():
    for device in ("cpu", "gpu"):
        for template in pod_templates(render(values={"device": device})).values():
            for each in containers(template):
                hooks = [*each.values(), *each.get("lifecycle", {}).values()]
                actions = [each, *(h["exec"] for h in hooks if isinstance(h, dict) and "exec" in h)]
                yield from (action["command"] for action in actions if "command" in action)
        for service in project("--profile", device)["services"].values():
            yield argv_of(service)
            if "healthcheck" in service:
                yield check_of(service)


def test_it_has_every_command_that_the_chart_and_compose_call(container):
    called = list(commands())
    programs = sorted(
        {command[0] for command in called} - OF_DEBIAN - OF_NVIDIA | CALLED_INDIRECTLY
    )
    found = container.execute("bash", "-c", 'command -v "$@"', "-", *programs).decode().split()
    assert found == [f"/opt/linewarden/bin/{name}" for name in programs]
    services = {command[2] for command in called if command[:2] == ["linewarden", "service"]}
    assert services == {"gateway", "console", "ray", "triton", "reader"}
    offered = container.execute("linewarden", "service", "--help", COLUMNS="200").decode()
    assert all(name in offered for name in services)


def test_it_has_no_torch_and_no_source_tree(container, image):
    packages = container.execute("pip", "list", "--format=freeze").decode().lower()
    assert "linewarden==" in packages
    assert not any(name in packages for name in ("torch", "timm", "nncf", "nvidia", "pytest"))
    assert not (image.root / "src").exists()
    with pytest.raises(Failed, match='needs the extra "train"'):
        container.execute("linewarden", "train", "/tmp", "--out", "/tmp/recipe")


def test_its_loops_are_compiled_once_under_a_read_only_root_and_home(container):
    runs = [container.execute("python", "-c", IF_IT_COMPILES, HOME="/etc") for _ in range(2)]
    assert runs == [b"True\n", b"False\n"]


def test_versions_agree(container):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
    assert project()["services"]["gateway"]["image"] == f"linewarden:{version}"
    objects = render()
    (service,) = of_kind(objects, "RayService").values()
    ray = service["spec"]["rayClusterConfig"]["rayVersion"].rpartition(".")[0]
    assert f"\nray=={ray}." in container.execute("pip", "list", "--format=freeze").decode()
    redis = containers(pod_templates(objects)["ledger"])[0]["image"].removeprefix("redis:")
    assert f"v={redis} " in container.execute("redis-server", "--version").decode()
