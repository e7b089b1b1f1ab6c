"""A data set and its problems, in words."""

from collections import Counter
from collections.abc import Iterable, Sequence

from linewarden.datasets.examples import DataSet, Example, Problem
from linewarden.datasets.files import as_text


def describe_data_set(data_set: DataSet) -> str:
    """The report to show before training."""
    splits = data_set.train, data_set.validation
    lines = [
        f"{data_set.layout}: {len(splits[0])} photos to train on, and {len(splits[1])} to validate"
    ]
    train, validation = map(_count_classes, splits)
    rows = [(name, train[i], validation[i]) for i, name in enumerate(data_set.classes)]
    empty = [sum(not example.labels.size for example in split) for split in splits]
    unit = " boxes" if data_set.kind == "boxes" else ""
    for name, trained, validated in rows:
        good = " (good)" if name == data_set.good else ""
        lines.append(f"  {name}{good}: {trained} and {validated}{unit}")
    if any(empty):
        lines.append("  good parts, with no box: {} and {} photos".format(*empty))
    if count := len(data_set.problems):
        lines.append(f"{count} problem{'s' * (count > 1)}:")
    return with_problems(lines, data_set.problems)


def with_problems(lines: Sequence[str], problems: Iterable[Problem]) -> str:
    """These lines, and then the problems. No name can begin a line of its own."""
    every = [*lines, *(f"  {line}" for line in list_problems(problems))]
    return "\n".join(line.replace("\n", r"\n") for line in every)


def list_problems(problems: Iterable[Problem]) -> list[str]:
    """A line for each, by file."""
    by_file = sorted(problems, key=lambda problem: problem.path)
    return [as_text(f"{problem.path}: {problem.text}") for problem in by_file]


def _count_classes(examples: Sequence[Example]) -> Counter[int]:
    return Counter(int(label) for example in examples for label in example.labels)
