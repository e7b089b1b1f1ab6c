"""Each photo with its label, and what is wrong with those that have none."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from linewarden.datasets import yolo
from linewarden.datasets.examples import Problem
from linewarden.datasets.files import absolute
from linewarden.datasets.formats import UNREADABLE, YOLO, Label, is_named_as_labels, read_labels
from linewarden.datasets.names import Naming, Split
from linewarden.datasets.survey import Survey


@dataclass(frozen=True)
class Pair:
    photo: Path
    label: Label
    split: Split


@dataclass(frozen=True)
class Pairing:
    layout: str
    pairs: list[Pair]
    problems: list[Problem]


def pair_labels(survey: Survey, splits: Collection[Split], naming: Naming) -> Pairing | None:
    """The labelled photos of these splits, or None if boxes are not what they are known by.

    A photo in no split counts as in the train split. Labels of other splits are not opened.
    """
    problems: list[Problem] = []
    chosen, formats = _claim_photos(survey, splits, problems)
    if not formats:
        return None
    said = {
        photo: _said_by_folders(photo, survey.data, naming)
        for photo in survey.photos
        if photo in chosen or (survey.split_of_photo(photo) or "train") in splits
    }
    unlabelled = [photo for photo in said if photo not in chosen and not said[photo]]
    drawn = [photo for photo, pair in chosen.items() if pair.label.format]
    in_class_folders = any(good is not None for good in said.values())
    if in_class_folders and len(drawn) <= len(unlabelled) / 2 and not any(map(said.get, drawn)):
        return None

    pairs = []
    for photo, good in said.items():
        if photo not in chosen:
            if good:
                split = survey.split_of_photo(photo) or "train"
                pairs.append(Pair(photo, Label(photo, "", ()), split))
        elif (label := chosen[photo].label).fault:
            problems.append(Problem(label.file, f"{label.fault}. {photo.name} is left out"))
        elif good is False and not label.shapes:
            problems.append(Problem(photo, "is in a folder of defects, but has no box: left out"))
        else:
            pairs.append(chosen[photo])
    # Where only label files tell the splits apart, these photos may be in one that was not opened.
    if survey.splits - {*splits, *map(survey.split_of_photo, survey.photos)}:
        unlabelled = list(filter(survey.split_of_photo, unlabelled))
    problems += (Problem(photo, "has no label: left out") for photo in unlabelled)
    return Pairing(formats.most_common(1)[0][0], pairs, problems)


def _claim_photos(
    survey: Survey, splits: Collection[Split], problems: list[Problem]
) -> tuple[dict[Path, Pair], Counter[str]]:
    """The label of each photo that has one, and how many labels of each format are not empty."""
    claims: dict[Path, list[Pair]] = defaultdict(list)
    formats: Counter[str] = Counter()
    for label in _read_all(survey, splits, problems):
        place = survey.place_of_labels(label.file)
        found = (survey.find(name, place) for name in label.photo_names)
        photo = next((photos[0] for photos in found if len(photos) == 1), None)
        if photo:
            split = survey.split_of_photo(photo) or place.split or "train"
            if split not in splits:
                continue
            claims[photo].append(Pair(photo, label, split))
        elif label.format and _concerns(survey, label, splits):
            several = any(survey.find(name, place) for name in label.photo_names)
            problems.append(Problem(label.file, _why_unpaired(label, several)))
        else:
            continue
        if label.format and (label.shapes or label.fault):
            formats[label.format] += 1
    return {photo: _choose(own, problems) for photo, own in claims.items()}, formats


def _read_all(
    survey: Survey, splits: Collection[Split], problems: list[Problem]
) -> Iterator[Label]:
    classes_in = yolo.class_finder(survey.descriptions)
    unnamed = None
    for file in survey.label_files:
        place = survey.place_of_labels(file)
        photos = survey.find(file.stem, place)
        own: set[Split] = {survey.split_of_photo(each) or place.split or "train" for each in photos}
        if own.isdisjoint(splits) if photos else place.split not in (None, *splits):
            continue
        for label in read_labels(file, lambda file: classes_in(file.parent)):
            if label.format == YOLO and not classes_in(file.parent):
                unnamed = file.parent
            # A failed export leaves such files, and their photos are not good parts for that.
            is_lost = photos and label.fault and not file.stat().st_size
            yield replace(label, format=UNREADABLE) if is_lost else label
    if unnamed:
        problems.append(Problem(unnamed, "no data.yaml or classes.txt names the class numbers"))


def _concerns(survey: Survey, label: Label, splits: Collection[Split]) -> bool:
    """Whether a label that found no photo should have found one."""
    place = survey.place_of_labels(label.file)
    meant = place.within(PureWindowsPath(*label.photo_names[:1]).parent.parts).split
    inside = absolute(label.file).is_relative_to(absolute(survey.data))
    # A file that cannot be read may hold the labels of every photo.
    covers = label.fault and is_named_as_labels(label.file)
    return meant in (None, *splits) and bool(inside or covers)


def _why_unpaired(label: Label, several: bool) -> str:
    if label.fault:
        return label.fault
    name = next(iter(label.photo_names), "")
    return f"several photos are called {name}" if several else f"its photo {name} is missing"


def _choose(claims: list[Pair], problems: list[Problem]) -> Pair:
    """Of a photo's labels, such as the same boxes in two formats, the one to believe."""

    def doubt(pair: Pair) -> tuple[bool, ...]:
        label = pair.label
        return (
            not label.format,
            not (label.shapes or label.fault),
            bool(label.fault),
            label.file.stem != pair.photo.stem,
            pair.split != "train",
        )

    chosen, *others = sorted(claims, key=doubt)
    for other in others:
        differs = other.split != chosen.split or len(other.label.shapes) != len(chosen.label.shapes)
        if other.label.format and differs:
            text = f"is not used for {chosen.photo.name}, which {chosen.label.file} labels too"
            problems.append(Problem(other.label.file, text))
    return chosen


def _said_by_folders(photo: Path, data: Path, naming: Naming) -> bool | None:
    """Whether the folders around a photo call it good. None if they do not say."""
    inner = photo.relative_to(data).parts[:-1]
    if any(map(naming.is_good, (absolute(data).name, *inner))):
        return not any(map(naming.is_bad, inner))
    return False if inner and naming.is_bad(inner[-1]) else None
