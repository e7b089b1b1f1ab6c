"""A disk that a test can fill: a tmpfs that only the commands run through it can see."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_SIZE = "16m"


@dataclass(frozen=True)
class SmallDisk:
    path: Path  # as commands see it
    holder: int  # the process whose mount namespace it is in

    @property
    def outside(self):
        """The same folder, as the test sees it. It does not survive `resolve`."""
        return Path(f"/proc/{self.holder}/root{self.path}")

    def command(self, *arguments):
        as_root = ["--user", "--preserve-credentials"] if os.geteuid() else []
        enter = ["nsenter", f"--target={self.holder}", "--mount", *as_root]
        return [*enter, sys.executable, "-m", "linewarden", *map(str, arguments)]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=600)

    def files(self):
        found = (path for path in self.outside.rglob("*") if path.is_file())
        return {path.relative_to(self.outside).as_posix(): path.read_bytes() for path in found}

    @contextmanager
    def full(self, but_for=0):
        """Until it is left, only so many bytes are free."""
        filler = self.outside / "filler"
        with filler.open("wb", buffering=0) as file:
            with suppress(OSError):
                while True:
                    file.write(bytes(2**20))
            file.truncate(file.tell() - but_for)
        yield
        filler.unlink()


@contextmanager
def small_disk(folder):
    folder.mkdir()
    as_root = ["--map-root-user"] if os.geteuid() else []
    script = f'mount -t tmpfs -o size={_SIZE} tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", *as_root, "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(folder, holder.pid)
