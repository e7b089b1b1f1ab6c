"""Labelled photos to a data set: one spelling for each class, and two splits with no leak."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from linewarden.contract.errors import InputError
from linewarden.datasets import names
from linewarden.datasets.describe import with_problems
from linewarden.datasets.examples import DataSet, Example, Labelled, Problem
from linewarden.datasets.files import as_text
from linewarden.datasets.holdout import hold_out
from linewarden.datasets.twins import Look, group_twins, source_name

VALIDATION_SHARE = 0.15


def assemble(
    data: Path,
    kind: Literal["classes", "boxes"],
    splits: tuple[Sequence[Labelled], Sequence[Labelled]],
    looks: Mapping[Path, Look],
    naming: names.Naming,
    problems: list[Problem],
    seed: int,
) -> DataSet:
    """`splits` are the train and validation photos, each of which has a look."""
    train, validation = splits if splits[0] else splits[::-1]
    photos = [*train, *validation]
    if len(train) < 2:
        lack = f"training takes at least 2 labelled photos, and {data} has {len(train)}"
        raise InputError(with_problems([lack], problems))

    def classes_of(photo: Labelled) -> Sequence[str]:
        return photo.box_labels if kind == "boxes" else (as_text(photo.label),)

    good = {name for photo in photos if photo.good for name in classes_of(photo)}
    good |= {name for photo in photos for name in photo.box_labels if naming.is_good(name)}
    spelling = _spellings({photo.path: classes_of(photo) for photo in photos}, good, problems)
    classes = tuple(sorted({*spelling.values()}))
    if len(classes) < (2 if kind == "classes" else 1):
        needs = "a classifier takes two classes" if kind == "classes" else "a detector takes boxes"
        lack = f"{needs}, but {data} has {'only ' + classes[0] if classes else 'none'}"
        raise InputError(with_problems([lack], problems))

    index = {name: classes.index(spelt) for name, spelt in spelling.items()}
    groups = group_twins([photo.path for photo in photos], [looks[photo.path] for photo in photos])
    examples = []
    for photo, group in zip(photos, groups, strict=True):
        labels = np.array([index[name] for name in classes_of(photo)], np.int64)
        example = Example(photo.path, *looks[photo.path].size, labels, good=photo.good, group=group)
        boxes = photo.boxes if kind == "boxes" else None
        examples.append(example if boxes is None else replace(example, boxes=boxes))

    problems += _contradictions(examples, looks)
    fit = tuple(examples[: len(train)])
    held = tuple(_without_leaks(fit, examples[len(train) :], looks, problems))
    if not held:
        fit, held = _make_validation(data, fit, seed, problems)
    learnt = {int(label) for example in fit for label in example.labels}
    if not learnt:
        raise InputError(with_problems([f"{data} has no box in its train split"], problems))
    for name in (name for label, name in enumerate(classes) if label not in learnt):
        problems.append(Problem(data, f"the class {name} is not in the train split"))
    good_class = next((spelling[name] for name in spelling if name in good), None)
    if kind == "classes" and not good_class and not naming.good:
        text = "which class is good? No name says, so every part will be rejected. Use --good NAME"
        problems.append(Problem(data, text))
    return DataSet(kind, classes, fit, held, good_class, tuple(problems))


def _spellings(
    classes: Mapping[Path, Sequence[str]], good: set[str], problems: list[Problem]
) -> dict[str, str]:
    """For each class name, its commonest spelling. All good classes are one."""
    counts = Counter(name for own in classes.values() for name in own)
    key = {name: "" if name in good else names.fold(name) for name in counts}
    commonest = {key[name]: name for name, _ in reversed(counts.most_common())}
    spelling = {name: commonest[key[name]] for name in counts}
    for path, own in classes.items():
        for name in (name for name in dict.fromkeys(own) if name != spelling[name]):
            same = names.fold(name) == names.fold(spelling[name])
            why = "differs only by case or spacing from" if same else "is good, as is"
            problems.append(Problem(path, f"its class {name} {why} {spelling[name]}: merged"))
    return spelling


def _contradictions(examples: Sequence[Example], looks: Mapping[Path, Look]) -> Iterator[Problem]:
    first: dict[bytes, Example] = {}
    for example in examples:
        other = first.setdefault(looks[example.path].digest, example)
        if {*example.labels} != {*other.labels}:
            yield Problem(example.path, f"is a duplicate of {other.path}, but labelled otherwise")


def _without_leaks(
    train: Sequence[Example],
    validation: Sequence[Example],
    looks: Mapping[Path, Look],
    problems: list[Problem],
) -> Iterator[Example]:
    """The validation examples that are no copy of a training photo. Look-alikes are named."""
    twins: dict[int, list[Path]] = defaultdict(list)
    for example in train:
        twins[example.group].append(example.path)
    for example in validation:
        path, own = example.path, twins[example.group]
        if copy := next((each for each in own if looks[each].digest == looks[path].digest), None):
            problems.append(Problem(path, f"is a duplicate of {copy}: left out of validation"))
            continue
        if own:
            source = source_name(path)
            twin = next((each for each in own if source and source_name(each) == source), own[0])
            problems.append(Problem(path, f"may be a duplicate of {twin}, which looks much alike"))
        yield example


def _make_validation(
    data: Path, examples: tuple[Example, ...], seed: int, problems: list[Problem]
) -> tuple[tuple[Example, ...], tuple[Example, ...]]:
    fit, held = hold_out(examples, VALIDATION_SHARE, seed)
    if not held:
        problems.append(Problem(data, "its photos are so alike that validation will flatter"))
        apart = [replace(example, group=index) for index, example in enumerate(examples)]
        fit, held = hold_out(apart, VALIDATION_SHARE, seed)
    if not held:
        raise InputError(f"{data} has no class with two photos, so none is left for validation")
    return fit, held
