"""Default anomaly recipes for public data, trained once for each state of the source."""

import hashlib
import shutil
from pathlib import Path

import linewarden
from support.command import run

_CACHE = Path(__file__).parents[2] / "build" / "trained"


def trained(data, name):
    """The recipe's folder. Other tests share it, so change nothing in it."""
    source = hashlib.sha256(str(data.resolve()).encode())
    for file in sorted(Path(linewarden.__file__).parent.rglob("*.py")):
        source.update(file.read_bytes())
    folder = _CACHE / name / source.hexdigest()[:16] / name
    if not (folder / "recipe.yaml").exists():
        shutil.rmtree(_CACHE / name, ignore_errors=True)
        done = run("train", data / name, "--model", "anomaly", "--out", folder)
        assert done.returncode == 0, done.stderr
    return folder
