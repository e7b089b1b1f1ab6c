import re

import pytest

from linewarden.archive.layout import locations, read_part
from linewarden.archive.store import FolderStore
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, OUTCOME_NOT_OK
from linewarden.inspector import Inspector
from support.command import run


@pytest.mark.slow
def test_the_demo_passes_no_bad_part_and_archives_its_rejects(tmp_path):
    result = run("demo", "--parts", 120, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    escapes, false_rejects = re.search(
        r"120 parts: (\d+) bad passed, (\d+) good", result.stdout
    ).groups()
    assert int(escapes) == 0
    assert int(false_rejects) <= 3

    store = FolderStore(tmp_path / "linewarden-demo/data/archive")
    rejects = [read_part(store, location) for location in locations(store)]
    assert {verdict.outcome for verdict, _ in rejects} == {OUTCOME_NOT_OK, OUTCOME_NOT_DECIDABLE}
    inspector = Inspector(tmp_path / "linewarden-demo/recipe")
    assert all(inspector.inspect(frames).outcome == verdict.outcome for verdict, frames in rejects)

    _, *suggested = result.stdout.splitlines()[-1].split()
    assert run(*suggested, cwd=tmp_path).returncode == 1
    assert len(list((tmp_path / "linewarden-demo/overlays").iterdir())) == len(rejects)
