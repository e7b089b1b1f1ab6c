"""PYTHONPATH=tests:benchmarks python -m large [TABLE...] [--keep FOLDER]"""

import argparse
import tempfile
from pathlib import Path

from large import frames, limits, photos, recipes, verdicts
from large.timing import Table

TABLES: dict[str, Table] = {
    "frames": frames.TABLE,
    "photos": photos.TABLE,
    "train": photos.TRAINING,
    "recipes": recipes.TABLE,
    "ledger": verdicts.LEDGER,
    "index": verdicts.INDEX,
    "console": verdicts.CONSOLE,
    "largest": limits.LARGEST,
    "refusals": limits.REFUSALS,
}


def show(name: str, table: Table, folder: Path) -> None:
    columns = [dict(column(folder)) for column in table.values()]
    print(f"\n| {name} | {' | '.join(table)} |\n{'| --- ' * (len(table) + 1)}|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(each.get(row, '') for each in columns)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}")
    parser.add_argument("--keep", type=Path, help="the inputs, for another run on the same day")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.tables or TABLES:
            show(name, TABLES[name], (options.keep or Path(scratch)).absolute())


main()
