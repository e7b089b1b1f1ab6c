"""The performance page, its chart and the README say what the last `make bench` measured."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE, RESULTS = "docs/performance.md", "docs/performance.json"
MADE = "README.md", PAGE, "docs/performance.svg"


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "docs").mkdir()
    for name in (*MADE, RESULTS):
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def publish(root):
    command = sys.executable, ROOT / "benchmarks/publish.py", root
    finished = subprocess.run(command, capture_output=True, text=True)
    assert not finished.stderr
    return finished.returncode


def test_the_pages_agree_with_the_results(copy):
    publish(copy)
    for name in MADE:
        assert (copy / name).read_text() == (ROOT / name).read_text(), "run benchmarks/publish.py"


def test_speed_without_accuracy_and_a_missing_section_reach_no_target(copy):
    figures = {
        "training": {"mvtec-screw": {"image_auroc": 0.989}},
        "anomaly": {"cpu_ms": {"linewarden": 1, "PaDiM": {"float": 50}}},
        "cold": {"mvtec-screw": 0.5, "demo": 1.0},
    }
    (copy / RESULTS).write_text(json.dumps({"runs": {}, "figures": figures}))
    assert publish(copy) == 1
    page = (copy / PAGE).read_text()
    assert "| 50.0x, at 0.9890 | 4x: **no** | 8x: **no** |" in page
    assert "| 1.00 s | 1.5 s: yes | 0.7 s: **no** |" in page
    assert "| not measured | 400 MB: not shown |" in page
