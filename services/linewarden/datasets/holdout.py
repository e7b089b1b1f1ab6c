"""Holding some examples out of training."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from linewarden.datasets.examples import Example
from linewarden.datasets.twins import shuffle_in_runs

_NO_CLASS = -1  # of a photo with no box


def hold_out(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[tuple[Example, ...], tuple[Example, ...]]:
    """(the rest, those held out): about this share of each class, with twins on one side.

    A class that has two groups of twins or more is on both sides. One that has one is not held out.
    """
    groups: dict[int, list[Example]] = defaultdict(list)
    for example in examples:
        groups[example.group].append(example)
    classes = {
        group: {int(label) for each in members for label in each.labels} or {_NO_CLASS}
        for group, members in groups.items()
    }
    left = Counter(label for own in classes.values() for label in own)  # groups not held out
    strata = defaultdict(list)
    for group, own in classes.items():
        strata[min(sorted(own), key=left.__getitem__)].append(group)

    rng, held = np.random.default_rng(seed), set()
    for _, stratum in sorted(strata.items()):
        wanted, taken = share * sum(len(groups[group]) for group in stratum), 0
        for group in shuffle_in_runs(stratum, lambda group: groups[group][0].path, rng):
            nearer = not taken or taken + len(groups[group]) / 2 <= wanted
            if nearer and all(left[label] > 1 for label in classes[group]):
                held.add(group)
                left.subtract(classes[group])
                taken += len(groups[group])
    return (
        tuple(example for example in examples if example.group not in held),
        tuple(example for example in examples if example.group in held),
    )
