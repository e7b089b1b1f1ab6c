"""`linewarden serve`."""

import logging
import signal
from pathlib import Path
from typing import Annotated

import typer

from linewarden.access.security import Security
from linewarden.cli.connection import with_security
from linewarden.cli.output import results
from linewarden.contract.address import CONSOLE_ADDRESS, DEFAULT_ADDRESS
from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_PARTS_IN_FLIGHT

log = logging.getLogger(__name__)

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


@with_security
def serve(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE...", help="Recipe folders.")],
    listen: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Beyond loopback it needs tokens. Port 0 is any."),
    ] = DEFAULT_ADDRESS,
    console: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="For the console, metrics and probes, or `off`.",
            show_default=f"{CONSOLE_ADDRESS}, or else any free port",
        ),
    ] = None,
    data: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where verdicts and rejects are kept.")
    ] = Path("linewarden-data"),
    max_parts: Annotated[
        int, typer.Option(min=1, help="Parts in flight, past which a part is turned away.")
    ] = MAX_PARTS_IN_FLIGHT,
    max_mib: Annotated[
        int, typer.Option(min=1, help="MiB of frames in flight, past which the same happens.")
    ] = MAX_BYTES_IN_FLIGHT // 2**20,
    ok_sample: Annotated[
        float | None,
        typer.Option(min=0, max=1, metavar="SHARE", help="Of OK parts, to be archived too."),
    ] = None,
    *,
    security: Security,
) -> None:
    """Answer inspections over gRPC, record every verdict and archive the rejects."""
    import asyncio

    import uvloop

    from linewarden.archive.layout import OK_SAMPLE
    from linewarden.gateway.capacity import Capacity
    from linewarden.gateway.console import console_address
    from linewarden.gateway.memory import settle_in, share_heaps
    from linewarden.gateway.server import serving
    from linewarden.observe.logs import start_logging
    from linewarden.observe.traces import start_tracing

    server = serving(
        recipes,
        data,
        listen,
        Capacity(max_parts, max_mib * 2**20),
        security=security,
        ok_sample=OK_SAMPLE if ok_sample is None else ok_sample,
        console=None if console == "off" else console or console_address(listen),
        on_console=lambda url: log.info("the console is at %s", url),
    )

    async def run() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        async with server as address:
            settle_in()
            for number in _STOP_SIGNALS:
                loop.add_signal_handler(number, stop.set)
            results.print(f"listening on {address}")
            await stop.wait()
            for number in _STOP_SIGNALS:  # a second signal ends the process at once
                loop.remove_signal_handler(number)
                signal.signal(number, signal.SIG_DFL)

    share_heaps()
    start_logging("serve")
    start_tracing("serve")
    uvloop.run(run())
