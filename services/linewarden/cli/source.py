"""How commands name an archive, and the parts in it that they are to take."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.cli.extras import require_archive, require_plant
from linewarden.cli.output import errors, printable
from linewarden.contract.errors import InputError

if TYPE_CHECKING:
    from linewarden.archive.source import Archive
    from linewarden.plant.settings import BucketSettings
    from linewarden.quality.selection import Selection

_BUCKET = "s3://"

Outcome = StrEnum("Outcome", {"OK": "OK", "NOT_OK": "NOT_OK", "NOT_DECIDABLE": "NOT_DECIDABLE"})
Mark = StrEnum("Mark", ["confirm", "false_reject", "escape", "none"])

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="ARCHIVE",
        help="The data folder of serve or up, an archive folder, or s3://BUCKET. By default, the "
        "bucket if LINEWARDEN_S3_URL is set, and else ./linewarden-data.",
        show_default=False,
    ),
]
Lines = Annotated[
    list[str] | None,
    typer.Option("--line", metavar="LINE", help="Only this line. May be repeated."),
]
Recipes = Annotated[
    list[str] | None,
    typer.Option("--recipe", metavar="NAME", help="Only parts that it judged. May be repeated."),
]
Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="From this day or time, as 2027-01-02T06:00. UTC by default."
    ),
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Up to this time, or to the end of this day.")
]
Outcomes = Annotated[
    list[Outcome] | None,
    typer.Option(
        "--outcome",
        metavar="OUTCOME",
        case_sensitive=False,
        help="Only OK, NOT_OK or NOT_DECIDABLE. May be repeated.",
    ),
]
Marks = Annotated[
    list[Mark] | None,
    typer.Option(
        "--review",
        metavar="MARK",
        case_sensitive=False,
        help="Only confirm, false_reject, escape or none. May be repeated.",
    ),
]


class Damage:
    """Tells of each part that cannot be read, and counts them."""

    count = 0

    def __call__(self, problem: str) -> None:
        self.count += 1
        errors.print(printable(f"warning: left out: {problem}"))


@contextmanager
def open_archive(source: str | None) -> Iterator["Archive"]:
    from linewarden.archive.source import ARCHIVE_FOLDER, Archive, is_data_folder

    if source is None:
        source = _BUCKET if os.environ.get("LINEWARDEN_S3_URL") else "linewarden-data"
    if source.startswith(_BUCKET):
        require_archive()
        from linewarden.plant.settings import BucketSettings

        name = source.removeprefix(_BUCKET).rstrip("/")
        yield _in_bucket(BucketSettings.read(**{"s3_bucket": name} if name else {}))
        return

    folder = Path(source)
    plant = next((each for each in (folder, folder / "plant") if (each / "minio").is_dir()), None)
    if plant and is_data_folder(folder):
        raise InputError(
            f"{folder} has records of both serve and up: name {folder / ARCHIVE_FOLDER} or {plant}"
        )
    if plant:
        require_plant()
        from linewarden.plant.reading import bucket_of_up

        with bucket_of_up(plant.resolve()) as settings:
            yield _in_bucket(settings)
    else:
        archive = Archive.in_folder(folder)
        if archive.indexed:
            require_archive()
        yield archive


def select(
    lines: list[str] | None,
    since: str | None,
    until: str | None = None,
    outcomes: list[Outcome] | None = None,
    marks: list[Mark] | None = None,
    recipes: list[str] | None = None,
) -> "Selection":
    from linewarden.quality.selection import Selection

    return Selection(
        lines=lines or (),
        since=_time("--since", since, timedelta()),
        until=_time("--until", until, timedelta(days=1)),
        outcomes=outcomes or (),
        marks=marks or (),
        recipes=recipes or (),
    )


def _in_bucket(settings: "BucketSettings") -> "Archive":
    from linewarden.archive.layout import DAILY, LOOKUP
    from linewarden.archive.source import Archive
    from linewarden.gateway.recipes.depot import RECIPES
    from linewarden.plant.settings import open_bucket

    store = open_bucket(settings)
    if not any(map(store.folders, (*DAILY, LOOKUP, RECIPES))):
        raise InputError(f"{settings.s3_url} has no archive in a bucket {settings.s3_bucket}")
    return Archive(store, indexed=True)


def _time(option: str, text: str | None, into_day: timedelta) -> datetime | None:
    """`into_day` says which moment a bare day stands for."""
    if text is None:
        return None
    try:
        if len(text) <= len("2027-01-02"):
            return datetime.combine(date.fromisoformat(text), time(), UTC) + into_day
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{option} {text} is no day or time, such as 2027-01-02 or 2027-01-02T06:00+01:00"
        ) from error
