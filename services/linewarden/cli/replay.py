"""`linewarden replay`: what another recipe makes of the archived parts."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.cli.output import errors, printable, results
from linewarden.cli.source import (
    Damage,
    Lines,
    Marks,
    Outcomes,
    Recipes,
    Since,
    Source,
    Until,
    open_archive,
    select,
)
from linewarden.contract.errors import InputError
from linewarden.contract.verdicts import outcome_name, to_json

if TYPE_CHECKING:
    from linewarden.quality.replay import Change, Totals

_EFFECTS = {  # gravest first, each with its words and style
    "new_escape": ("new escape", "bold red"),
    "unreviewed_pass": ("now passes, not reviewed", "yellow"),
    "false_reject_added": ("new false reject", "yellow"),
    "unreviewed_reject": ("now rejected, not reviewed", ""),
    "other_reject": ("still rejected", ""),
    "false_reject_cured": ("false reject cured", "green"),
    "escape_caught": ("escape caught", "green"),
}
_SKIPS = {"frames": "their frames were not all kept", "views": "the recipe has other views"}


def replay(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="The recipe's folder.")],
    source: Source = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one change a line.")] = False,
    lines: Lines = None,
    since: Since = None,
    until: Until = None,
    outcomes: Outcomes = None,
    marks: Marks = None,
    recipes: Recipes = None,
) -> None:
    """Judge archived parts with a recipe, and list those whose outcome changes.

    Exits 1 if a reject would pass that is not known to be good, or a part is damaged.
    """
    from linewarden.inspector import Inspector
    from linewarden.quality.replay import Totals, replay
    from linewarden.quality.selection import NOTHING

    selection = select(lines, since, until, outcomes, marks, recipes)
    totals, damage = Totals(), Damage()
    with open_archive(source) as opened:
        for change in replay(opened.store, selection, Inspector(recipe), totals, damage):
            if as_json:
                typer.echo(_as_json(change).encode())
            else:
                results.print(printable(_describe(change)), style=_EFFECTS[change.effect][1])
    skips = [f"Passed over {count}, as {_SKIPS[why]}." for why, count in totals.skipped.items()]
    if not totals.replayed:
        raise InputError("\n".join([f"{NOTHING}, and can be replayed", *skips]))
    for line in (*_sum_up(totals), *skips):
        (errors if as_json else results).print(line)
    doubtful = totals.effects["new_escape"] + totals.effects["unreviewed_pass"]
    raise typer.Exit(1 if doubtful or damage.count else 0)


def _describe(change: "Change") -> str:
    before, review = change.before, change.review
    outcomes = f"{outcome_name(before.outcome)} to {outcome_name(change.after.outcome)}"
    time = f"{before.decide_time.ToDatetime():%Y-%m-%d %H:%M:%S}"
    said = f"  ({review.mark} by {review.by})" if review else ""
    return (
        f"{_EFFECTS[change.effect][0]:28}{outcomes:25}{time}  {before.line}  {before.part_id}{said}"
    )


def _as_json(change: "Change") -> str:
    before, review = change.before, change.review
    fields = {
        "line": before.line,
        "part_id": before.part_id,
        "attempt": before.attempt,
        "effect": change.effect,
        "review": review and review.model_dump(mode="json"),
        "before": json.loads(to_json(before)),
        "after": json.loads(to_json(change.after)),
    }
    return json.dumps(fields, ensure_ascii=False)


def _sum_up(totals: "Totals") -> list[str]:
    lines = [f"Replayed {totals.replayed}, of which {totals.effects.total()} changed."]
    counts = ((totals.effects[effect], words) for effect, (words, _) in _EFFECTS.items())
    lines += [f"{count:8}  {words}" for count, words in counts if count]
    for truth, errors_of in (("good", "False rejects"), ("bad", "Escapes")):
        if known := totals.known[truth]:
            before, after = totals.wrong_before[truth], totals.wrong_after[truth]
            lines.append(f"{errors_of} among {known} known {truth}: {before} before, {after} now.")
    return lines
