"""`linewarden locate`: where a template lies in a scene."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.cli.output import errors, results
from linewarden.cli.starting import loading_for_good
from linewarden.contract.errors import InputError
from linewarden.contract.writing import write_whole

if TYPE_CHECKING:
    from linewarden.contract.geometry import Image
    from linewarden.preprocess.locate import Match, Matcher


def locate(
    template: Annotated[Path, typer.Argument(metavar="TEMPLATE", help="A picture of the part.")],
    scene: Annotated[Path, typer.Argument(metavar="SCENE", help="The image to search.")],
    every: Annotated[bool, typer.Option("--all", help="Find every instance.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one match a line.")] = False,
    min_score: Annotated[
        float | None,
        typer.Option(help="The share of edges that a match needs; by default just over half."),
    ] = None,
    max_angle: Annotated[float, typer.Option(help="Degrees to search either way.")] = 180.0,
    scale: Annotated[
        tuple[float, float], typer.Option(metavar="MIN MAX", help="The range of scale to search.")
    ] = (1.0, 1.0),
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the scene and its matches as a PNG.")
    ] = None,
) -> None:
    """Find a template in a scene. Exits 0 if it is found, 1 if it is not, and 2 on an error.

    x and y are the template's centre, with the centre of the top-left pixel at (0, 0).
    The angle is in degrees counter-clockwise.
    """
    with loading_for_good():
        from linewarden.preprocess.decode import encode_png, read_image
        from linewarden.preprocess.locate import DEFAULT_MIN_SCORE, Matcher

    if min_score is None:
        min_score = DEFAULT_MIN_SCORE
    elif not 0 < min_score <= 1:
        raise InputError(f"--min-score must be above 0 and at most 1, not {min_score:g}")
    part, image = read_image(template), read_image(scene)
    matcher = Matcher(part, max_angle=max_angle, scale=scale)
    matches = matcher.find(image, min_score=min_score, limit=None if every else 1)
    if draw:
        write_whole(draw, encode_png(_draw(image, matcher, part.shape, matches)))
    if not matches:
        errors.print(f"No match scores {min_score:g} or more.")
        raise typer.Exit(1)

    rows = [asdict(match.pose) | {"score": match.score} for match in matches]
    if not json:
        results.print("".join(f"{name:>10}" for name in rows[0]), style="bold")
    for row in rows:
        rounded = {name: round(value, 4) + 0.0 for name, value in row.items()}  # never -0.0
        typer.echo(dumps(rounded) if json else "".join(f"{v:z10.3f}" for v in row.values()))


def _draw(
    scene: "Image", matcher: "Matcher", template_shape: tuple[int, ...], matches: list["Match"]
) -> "Image":
    """Each match's edge points, and an arrow along its x axis."""
    import cv2
    import numpy as np

    from linewarden.contract.geometry import transform
    from linewarden.preprocess.decode import as_rgb

    picture, pen = as_rgb(scene).copy(), 1 + max(scene.shape) // 1500
    arrow = np.array([[0.0, 0.0], [min(template_shape[:2]) / 3, 0.0]])
    for match in matches:
        for point in np.rint(transform(match.pose.affine(template_shape), matcher.outline)):
            cv2.circle(picture, point.astype(int).tolist(), pen, (0, 220, 90), cv2.FILLED)
        tail, tip = np.rint(transform(match.pose.affine((1, 1)), arrow)).astype(int).tolist()
        cv2.arrowedLine(picture, tail, tip, (255, 70, 50), pen, cv2.LINE_AA, tipLength=0.3)
    return picture
