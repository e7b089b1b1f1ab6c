"""promtool from the PATH, or else out of Debian's or Ubuntu's package. conda-forge has none."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from linewarden.plant.servers.fetch import tools_folder


def fetch_promtool():
    program = Path(shutil.which("promtool") or tools_folder() / "promtool")
    if not program.exists():
        assert shutil.which("apt-get"), "put promtool, which comes with Prometheus, on the PATH"
        program.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=program.parent) as scratch:
            _unpack(Path(scratch)).replace(program)
    return program


def _unpack(folder):
    """Not installed, which would take root and start a server."""
    own = "-o", f"Dir::State::Lists={folder}", "-o", f"Dir::Cache={folder}"

    def run(*command, check=True):
        return subprocess.run(command, cwd=folder, check=check, stdout=subprocess.DEVNULL)

    run("apt-get", *own, "update")
    if run("apt-get", *own, "download", "promtool", check=False).returncode:
        run("apt-get", *own, "download", "prometheus")  # which holds it, up to Debian 12
    run("dpkg-deb", "--extract", *folder.glob("*.deb"), "package")
    return folder / "package/usr/bin/promtool"
