"""The `linewarden` command, in a process of its own."""

import subprocess
import sys


def run(*arguments, cwd=None):
    command = [sys.executable, "-m", "linewarden", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
