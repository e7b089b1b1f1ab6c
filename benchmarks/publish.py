"""Makes the tables and the chart from docs/performance.json, and exits 1 if a target is missed.

    python benchmarks/publish.py [ROOT]

A table stands between <!-- NAME --> and <!-- /NAME -->, in docs/performance.md or the README.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from report.chart import chart
from report.tables import BLOCKS
from report.targets import TARGETS

PAGES = "README.md", "docs/performance.md"
MARKED = re.compile(r"<!-- (\w+) -->.*?<!-- /\1 -->", re.DOTALL)


def main(root: Path) -> int:
    results = json.loads((root / "docs/performance.json").read_text())
    figures = results["figures"]

    def fill(marked: re.Match[str]) -> str:
        name = marked[1]
        make = (BLOCKS | {"run": lambda _: describe_run(results)})[name]
        try:
            text = make(figures)
        except KeyError:
            text = "Not measured."
        return f"<!-- {name} -->\n\n{text}\n\n<!-- /{name} -->"

    for page in (root / name for name in PAGES):
        page.write_text(MARKED.sub(fill, page.read_text()))
    (root / "docs/performance.svg").write_text(chart(figures))

    print(re.sub(r"\[(.+?)]\(.+?\)", r"\1", BLOCKS["targets"](figures)))
    missed = [each for each in TARGETS if each.must and not each.reaches(figures, each.must)]
    failed = [name for name, run in results["runs"].items() if not run["finished"]]
    print(f"\nMust-reach targets missed: {len(missed)}. Sections that failed: {failed or 'none'}.")
    return 1 if missed or failed else 0


def describe_run(results: dict[str, Any]) -> str:
    machine, runs, sections = results["machine"], results["runs"], dict[str, list[str]]()
    for name, run in runs.items():
        when = f"{run['started'][:16].replace('T', ' at ')} UTC, commit {run['commit']}"
        trial = ", **a trial too short to mean anything**" * run["trial"]
        sections.setdefault(f"{when}, seed {run['seed']}{trial}", []).append(name)
    if results["one_run"]:
        minutes = sum(run.get("seconds", 0) for run in runs.values()) / 60
        when = f"One run of {minutes:.0f} minutes, on {next(iter(sections))}."
    else:
        each = (f"{', '.join(names)} on {when}" for when, names in sections.items())
        when = f"**Not one whole run**: {'; '.join(each)}."
    failed = [f" **Section {name} failed.**" for name, run in runs.items() if not run["finished"]]

    versions = [f"{name} {number}" for name, number in machine["versions"].items()]
    entries = [entry for section in results["figures"].values() for entry in section.values()]
    peers = [entry for entry in entries if isinstance(entry, dict) and "package" in entry]
    exported = {f"{peer['package']} (run in {peer['float_type']})" for peer in peers}
    return (
        f"{when}{''.join(failed)}\n"
        f"The machine: {machine['cores']} cores of {machine['cpu']} with "
        f"{', '.join(machine['instructions'])}, and {machine['memory_gb']} GB.\n"
        f"Versions: {', '.join([*versions, *sorted(exported)])}."
    )


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
