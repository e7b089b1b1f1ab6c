"""The figures of the recipes that `make bench` leaves out: `fasteners` and the classifier.

make bench-labels
"""

import os
import sys
from pathlib import Path

from accuracy import evaluate, test_photos
from peers.models import export, race
from timing import cpu_ms, inspections


def main(fasteners: Path, classifier: Path) -> None:
    data = Path(os.environ["LINEWARDEN_DATA"])
    print("fasteners:", evaluate(fasteners, data / "fasteners"))
    print("CPU ms:", cpu_ms(inspections(fasteners, test_photos(fasteners, data / "fasteners"))))

    print("classifier:", evaluate(classifier, data / "magnetic-tile"))
    photos = test_photos(classifier, data / "magnetic-tile", most=25)
    resnet = export("ResNet-18", photos)
    print("CPU ms:", race(classifier, photos, {"ResNet-18": resnet}, rounds=15))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
