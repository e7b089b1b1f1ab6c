"""examples/mes_ejector.py against a real server: alive, frozen and dead."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.servers import serve_process
from support.toy import bad_png, good_png

EXAMPLE = Path(__file__).parents[2] / "examples" / "mes_ejector.py"


@pytest.mark.slow
def test_only_an_ok_keeps_the_ejector_still(recipe, folder, tmp_path):
    photos = {"good.png": good_png(), "bad.png": bad_png(), "cut.png": good_png()[:99]}
    for name, png in photos.items():
        (tmp_path / name).write_bytes(png)

    def actions(travel):
        options = ["--server", address, "--travel", str(travel), *photos, "absent.png"]
        output = subprocess.check_output(
            [sys.executable, EXAMPLE, *options], cwd=tmp_path, text=True, timeout=60
        )
        return [line.split()[0] for line in output.splitlines()]

    with serve_process(recipe, folder) as (process, address):
        assert actions(travel=4) == ["pass", "EJECT", "EJECT", "EJECT"]
        process.send_signal(signal.SIGSTOP)
        assert actions(travel=0.5) == ["EJECT"] * 4
        process.kill()
        process.wait()
        assert actions(travel=0.5) == ["EJECT"] * 4
