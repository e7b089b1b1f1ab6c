"""Default training on public data. The bounds guard against decay: docs/anomaly.md has figures."""

import json

import pytest

from support.command import run
from support.trained import trained

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "image_auroc", "pixel_auroc"),
    [("mvtec-bottle", 0.999, 0.975), ("mvtec-screw", 0.98, None), ("magnetic-tile", 0.85, None)],
)
def test_good_photos_alone_find_real_defects(data, name, image_auroc, pixel_auroc):
    figures = json.loads(run("evaluate", trained(data, name), data / name, "--json").stdout)
    assert figures["image_auroc"] >= image_auroc
    assert not pixel_auroc or figures["pixel_auroc"] >= pixel_auroc
    assert figures["false_reject_rate"] <= 0.05
    assert figures["not_decidable"] == 0
