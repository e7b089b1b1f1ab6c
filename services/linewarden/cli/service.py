"""`linewarden service`."""

from typing import Annotated, Literal

import typer

from linewarden.cli.extras import require_plant

Name = Literal[
    "gateway", "console", "preprocess", "aggregator", "archiver", "ray", "triton", "reader"
]

_HELP = "`ray` runs all three stages. `reader` gives MinIO a read-only user, and ends."


def service(name: Annotated[Name, typer.Argument(help=_HELP)]) -> None:
    """Run one service of a plant alone, configured by LINEWARDEN_* variables."""
    require_plant()
    from linewarden.plant.launcher.services import run_service

    run_service(name)
