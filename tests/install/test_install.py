"""The package, installed outside the checkout, does what the README says by the README's commands.

PyTorch is installed once: the wheel and the git URL take turns in one environment. The git URL
gives the last commit, and the wheel the working tree.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

import cv2
import pytest

from support.plates import plate, save_photos
from support.toy import good_image, toy_recipe

pytestmark = [pytest.mark.install, pytest.mark.timeout(3600)]

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def readme_line(start):
    """The first command in the README's shell blocks that starts so."""
    blocks = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
    lines = (line.partition(" #")[0].strip() for block in blocks for line in block.splitlines())
    return next(line for line in lines if line.startswith(start))


@dataclass(frozen=True)
class User:
    """Somebody with a virtual environment, and no checkout in sight."""

    folder: Path

    def run(self, command, cwd=None, exits=0):
        own = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(self.folder)}
        done = subprocess.run(
            command,
            shell=True,
            cwd=cwd or self.folder,
            env={key: text for key, text in os.environ.items() if key != "PYTHONPATH"} | own,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == exits, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        return done.stdout + done.stderr

    def call_server(self, name, cwd):
        """Its ports are the README's and it may start Ray, so it gets a network of its own."""
        (cwd / "client.py").write_text(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1])
        visit = ROOT / "tests/loopback-only", sys.executable, Path(__file__).with_name("visit.py")
        output = self.run(shlex.join([*map(str, visit), readme_line(f"linewarden {name} ")]), cwd)
        assert output.startswith("True"), output

    def package(self):
        (folder,) = self.folder.glob("lib/*/site-packages/linewarden")
        return folder

    def origin(self):
        (file,) = self.folder.glob("lib/*/site-packages/linewarden-*/direct_url.json")
        return json.loads(file.read_text())["url"]


def new_user(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, with_pip=True, symlinks=True)
    return User(folder)


@pytest.fixture(scope="module")
def plain_user(tmp_path_factory):
    user = new_user(tmp_path_factory)
    yield user
    shutil.rmtree(user.folder)


@pytest.fixture(scope="module")
def full_user(tmp_path_factory):
    user = new_user(tmp_path_factory)
    yield user
    shutil.rmtree(user.folder)


@pytest.fixture(scope="module")
def wheel(plain_user, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    plain_user.run(f"{readme_line('pip wheel')} --wheel-dir {folder}", cwd=ROOT)
    (file,) = folder.iterdir()
    return file


def test_the_base_install_is_whole_and_serves(plain_user, wheel, tmp_path):
    plain_user.run(readme_line("pip install WHEEL").replace("WHEEL", str(wheel)))

    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT / "services/linewarden")
    assert [
        x for x in tracked.decode().splitlines() if not (plain_user.package() / x).exists()
    ] == []
    assert not re.search(r"^(torch|ray|redis) ", plain_user.run("pip list"), re.MULTILINE)
    toy_recipe(tmp_path / "my-part")
    cv2.imwrite(str(tmp_path / "photo.jpg"), good_image())
    plain_user.call_server("serve", tmp_path)
    for command, extra in (("linewarden up ", "plant"), ("linewarden demo", "train")):
        assert f'extra "{extra}"' in plain_user.run(readme_line(command), tmp_path, exits=2)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readme_runs(source, full_user, wheel, tmp_path):
    if source == "wheel":
        origin, install = wheel.as_uri(), readme_line('pip install "WHEEL[')
    else:
        origin, install = ROOT.as_uri(), readme_line('pip install "linewarden[')
    full_user.run(readme_line("pip install --upgrade"))
    full_user.run("pip uninstall --yes linewarden")
    full_user.run(install.replace("WHEEL", str(wheel)).replace("URL", origin))
    assert full_user.origin() == origin

    assert " 0 bad passed" in full_user.run(readme_line("linewarden demo"), tmp_path)

    save_photos(tmp_path / "good-photos", [plate(seed) for seed in range(30)])
    save_photos(tmp_path / "new-photos", [plate(100), plate(101, defect=True)])
    cv2.imwrite(str(tmp_path / "photo.jpg"), plate(100), [cv2.IMWRITE_JPEG_QUALITY, 100])
    full_user.run(readme_line("linewarden train "), tmp_path)
    verdicts = full_user.run(readme_line("linewarden inspect "), tmp_path, exits=1)
    assert "1 OK, 1 NOT_OK" in verdicts
    full_user.call_server("serve", tmp_path)
    # `up` would fetch its servers itself, but it is given no network.
    full_user.run("python -m linewarden.plant.servers")
    (tmp_path / "linewarden-data").rename(tmp_path / "served")
    full_user.call_server("up", tmp_path)
