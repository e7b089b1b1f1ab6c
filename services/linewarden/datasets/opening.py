"""Opening whatever the user gave as DATA, for training or for evaluation."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, overload

from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.frames import read_frame
from linewarden.datasets import layout, names
from linewarden.datasets.assemble import assemble
from linewarden.datasets.boxes import lay_boxes
from linewarden.datasets.describe import with_problems
from linewarden.datasets.examples import (
    DataSet,
    EvaluationSet,
    Kind,
    Labelled,
    Problem,
    TrainingPhotos,
)
from linewarden.datasets.files import absolute
from linewarden.datasets.names import Naming, Split
from linewarden.datasets.pairing import Pairing, pair_labels
from linewarden.datasets.survey import Survey
from linewarden.datasets.twins import Look, copies_among, look_at
from linewarden.parallel import in_order
from linewarden.preprocess.decode import decode

MIN_DEFECTS = 5  # photos. Fewer beside the good ones are too few to learn a class from

_UNKNOWN_SIZE = (1000, 1000)  # for the boxes of a photo that cannot be read, which are all missed


@overload
def open_data_set(
    data: Path,
    kind: Literal["classes", "boxes"],
    *,
    good: str | None = None,
    bits: int | None = None,
    seed: int = 0,
) -> DataSet: ...
@overload
def open_data_set(
    data: Path,
    kind: Kind | None = None,
    *,
    good: str | None = None,
    bits: int | None = None,
    seed: int = 0,
) -> DataSet | TrainingPhotos: ...
def open_data_set(
    data: Path,
    kind: Kind | None = None,
    *,
    good: str | None = None,
    bits: int | None = None,
    seed: int = 0,
) -> DataSet | TrainingPhotos:
    """What training may see of a data set, a split or a bare folder: never a test split.

    `kind` is what to learn from, if not the most that the labels tell. `good` names the good class.
    """
    layout.require_photo_folder(data)
    for folder in (absolute(data), data.resolve()):
        if layout.is_test_split(folder) or layout.is_test_split(folder.parent):
            raise InputError(
                f"{data} is test data, which is never read for training: give the whole data set, "
                "or its train split"
            )
    naming, survey = Naming(good), Survey(data, with_test=False)
    wanted: set[Split] = {survey.own_split} if survey.own_split else {"train", "validation"}
    if pairing := pair_labels(survey, wanted, naming):
        trained = [pair.label for pair in pairing.pairs if pair.split == "train"]
        only_good = trained and not any(label.shapes for label in trained)
        problems = pairing.problems + survey.set_aside
        if kind == "good" or (only_good and not kind and not pairing.problems):
            return replace(_good_among_boxes(data, pairing, naming), problems=tuple(problems))
        looks = _look_at_all([pair.photo for pair in pairing.pairs], bits, problems)
        train: list[Labelled] = []
        validation: list[Labelled] = []
        for pair in (pair for pair in pairing.pairs if pair.photo in looks):
            if photo := lay_boxes(pair, looks[pair.photo].size, naming, problems):
                (validation if pair.split == "validation" else train).append(photo)
        layout.require_good_answered(data, train + validation, naming)
        made = assemble(data, kind or "boxes", (train, validation), looks, naming, problems, seed)
        return replace(made, layout=pairing.layout)
    if kind == "boxes":
        raise InputError(f"a detector takes boxes, but {data} has no labels that draw any")
    return _open_folders(data, kind, naming, bits, seed)


def open_for_evaluation(
    data: Path,
    good: str | None = None,
    classes: Mapping[str, bool] | None = None,
    bits: int | None = None,
) -> EvaluationSet:
    """A data set's test split, or else its validation split, or any other folder as it is.

    `classes` are those that the recipe knows, each with whether it is good.
    """
    layout.require_photo_folder(data)
    naming = Naming(good, {names.fold(name): each for name, each in (classes or {}).items()})
    survey = Survey(data, with_test=True)
    chosen = _boxes_to_measure(survey, naming) if survey.label_files else None
    problems: list[Problem] = []
    if chosen:
        source, pairing = chosen
        problems += pairing.problems + survey.set_aside
        # A photo that cannot be read stays in, to get its verdict.
        looks = _look_at_all([pair.photo for pair in pairing.pairs], bits, problems=[])
        photos: list[Labelled] = []
        for pair in pairing.pairs:
            size = looks[pair.photo].size if pair.photo in looks else pair.label.size
            photos += filter(None, [lay_boxes(pair, size or _UNKNOWN_SIZE, naming, problems)])
        if not photos:
            raise InputError(with_problems([f"{source} has no labelled photos"], problems))
    else:
        split, photos = layout.photos_to_measure(data, naming)
        source = str(split)
    measured = {photo.path for photo in photos}
    trained = [each for each in survey.photos if survey.split_of_photo(each) == "train"]
    for photo, copy in copies_among(sorted(measured), sorted({*trained} - measured)):
        problems.append(Problem(photo, f"is a duplicate of {copy}, which flatters the recipe"))
    return EvaluationSet(source, photos, tuple(problems))


def _open_folders(
    data: Path, kind: Kind | None, naming: Naming, bits: int | None, seed: int
) -> DataSet | TrainingPhotos:
    splits = layout.photos_to_learn(data, naming)
    good = [photo.path for photo in splits[0] if photo.good]
    others = Counter(photo.label for photo in splits[0] if not photo.good)
    defects = others.total() - others[layout.LOOSE]
    learnable = defects >= MIN_DEFECTS if good else len(others.keys() - {layout.LOOSE}) > 1
    if kind == "good" or not (kind or learnable):
        if not good:
            raise InputError(
                f"{data} has no good photos: its name or the folders beside it mark "
                f"{layout.listed(list(others))} as defective. If that is wrong, name the folder "
                "of good parts with --good NAME."
            )
        return TrainingPhotos(
            good, dict(others), (*layout.photos_passed_over(data, validated=False),)
        )
    photos = [*splits[0], *splits[1]]
    loose = (photo.path for photo in photos if photo.label == layout.LOOSE)
    problems = [Problem(path, "is in no class folder: left out") for path in loose]
    problems += layout.photos_passed_over(data, validated=bool(splits[1]))
    looks = _look_at_all(
        [each.path for each in photos if each.label != layout.LOOSE], bits, problems
    )
    train, validation = ([photo for photo in split if photo.path in looks] for split in splits)
    made = assemble(data, "classes", (train, validation), looks, naming, problems, seed)
    return replace(made, layout="Class folders")


def _good_among_boxes(data: Path, pairing: Pairing, naming: Naming) -> TrainingPhotos:
    good = [
        pair.photo
        for pair in pairing.pairs
        if all(naming.is_good(name) for name, _ in pair.label.shapes)
    ]
    if not good:
        raise InputError(f"{data} has no good photos: it has box labels, and none is empty")
    boxed = len(pairing.pairs) - len(good)
    return TrainingPhotos(good, {"with boxes": boxed} if boxed else {})


def _boxes_to_measure(survey: Survey, naming: Naming) -> tuple[str, Pairing] | None:
    """None if the photos to measure on are known by their folders."""
    data, splits = survey.data, survey.splits
    if survey.own_split or not splits:
        pairing = pair_labels(survey, {survey.own_split or "train"}, naming)
        return (str(data), pairing) if pairing else None
    held_out: Sequence[Split] = ("test", "validation")
    for split in held_out:
        if split in splits and (pairing := pair_labels(survey, {split}, naming)):
            return f"{data} ({split} split)", pairing
    if pair_labels(survey, {"train"}, naming):
        raise InputError(
            f"{data} has no test or val split with boxes. To measure on other photos, give their "
            "folder. Training photos flatter a recipe."
        )
    return None


def _look_at_all(
    paths: Iterable[Path], bits: int | None, problems: list[Problem]
) -> dict[Path, Look]:
    """Decode each photo as serving will, and forget its pixels."""

    def look(path: Path) -> tuple[Path, Look | None]:
        try:
            return path, look_at(decode(read_frame(path), bits))
        except Undecidable as error:
            problems.append(Problem(path, f"is unreadable, and left out: {error}"))
            return path, None

    return {path: seen for path, seen in in_order(look, paths) if seen}
