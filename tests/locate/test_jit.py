import subprocess
import sys

import numpy as np
import pytest

from linewarden.preprocess.locate import jit
from linewarden.preprocess.locate.overlap import Footprint

OVERLAP = """
import sys, numpy
from linewarden.preprocess.locate.overlap import Footprint
print(Footprint(numpy.eye(2)).overlaps(numpy.ones(4), numpy.ones((1, 4))).round(6))
print("numba" in sys.modules)
"""


def new_kernel():
    def scale(values, factor):
        for i in range(len(values)):
            values[i] *= factor

    return jit.kernel(scale)


def test_a_later_process_runs_the_kept_code_without_numba():
    Footprint(np.eye(2)).overlaps(np.ones(4), np.ones((1, 4)))
    assert subprocess.check_output([sys.executable, "-c", OVERLAP]).split() == [b"[1.]", b"False"]


@pytest.mark.parametrize("folders", [["file/under", "spare"], ["file/under"]])
def test_code_is_kept_in_the_first_folder_that_can_be_written(folders, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(jit, "_FOLDERS", [tmp_path / folder for folder in folders])
    values = np.arange(3.0)
    new_kernel()(values, 2)
    assert values.tolist() == [0, 2, 4]
    assert [file.parent.name for file in tmp_path.rglob("*.o")] == folders[1:]


def test_an_array_with_gaps_is_refused():
    with pytest.raises(ValueError, match="C-contiguous"):
        new_kernel()(np.arange(6.0)[::2], 2)
