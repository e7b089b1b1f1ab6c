"""`linewarden up`."""

import logging
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from linewarden.access.security import Security
from linewarden.cli.connection import with_security
from linewarden.cli.extras import require_plant
from linewarden.cli.output import errors, printable, results
from linewarden.contract.address import DEFAULT_ADDRESS


@with_security
def up(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE...", help="Recipe folders.")],
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="For gRPC. Port 0 takes a free one.")
    ] = DEFAULT_ADDRESS,
    console: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", envvar="LINEWARDEN_CONSOLE", help="For the web page."),
    ] = None,
    monitor: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", envvar="LINEWARDEN_MONITOR", help="For metrics and probes."
        ),
    ] = None,
    data: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the ledger, bucket and logs are kept.")
    ] = Path("linewarden-data"),
    gateways: Annotated[
        int, typer.Option(min=1, max=32, help="How many, on ports that follow each other.")
    ] = 1,
    queues: Annotated[
        int, typer.Option(min=1, max=32, help="How many Redis servers the lines are spread over.")
    ] = 1,
    ok_sample: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="SHARE", help="Of OK parts, to be archived too."),
    ] = None,
    ledger_hours: Annotated[
        float | None, typer.Option(metavar="HOURS", help="How long verdicts stay in Redis.")
    ] = None,
    archive_days: Annotated[
        int | None,
        typer.Option(min=1, metavar="DAYS", help="How long the archive keeps a part."),
    ] = None,
    *,
    security: Security,
) -> None:
    """Run the whole plant on this machine: gateway, console, Redis, Ray Serve, Triton and MinIO."""
    require_plant()
    # Until children are started, SIGTERM is Ctrl-C, which also ends a download.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        from linewarden.plant.launcher.layout import Request
        from linewarden.plant.launcher.up import up as run

        logger = logging.getLogger("linewarden")
        logger.addHandler(_Terminal())
        logger.setLevel(logging.INFO)
        given = {"ok_sample": ok_sample, "ledger_hours": ledger_hours, "archive_days": archive_days}
        options = {name: value for name, value in given.items() if value is not None}
        request = Request(listen, console, monitor, gateways, queues, security, options)
        run(recipes, data, request, _announce)


def _announce(address: str) -> None:
    results.print(f"listening on {address}")


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        line = logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S").format(record)
        with suppress(OSError):  # a terminal that has gone must not stop the drain
            errors.print(printable(line), style="yellow" if record.levelno > logging.INFO else None)
