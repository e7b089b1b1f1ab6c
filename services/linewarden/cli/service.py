"""`linewarden service`."""

from typing import Annotated, Literal

import typer

from linewarden.cli.extras import require_plant

Name = Literal["gateway", "preprocess", "aggregator", "archiver", "ray", "triton"]


def service(name: Annotated[Name, typer.Argument(help="`ray` runs all three stages.")]) -> None:
    """Run one service of a plant alone, configured by LINEWARDEN_* variables."""
    require_plant()
    from linewarden.plant.launcher.services import run_service

    run_service(name)
