"""`linewarden serve`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from linewarden.cli.output import results
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_PARTS_IN_FLIGHT

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def serve(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE...", help="Recipe folders.")],
    listen: Annotated[
        str, typer.Option(metavar="ADDRESS", help="A loopback address. Port 0 takes a free one.")
    ] = DEFAULT_ADDRESS,
    data: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where verdicts and rejects are kept.")
    ] = Path("linewarden-data"),
    max_parts: Annotated[
        int, typer.Option(min=1, help="Parts in flight, past which a part is turned away.")
    ] = MAX_PARTS_IN_FLIGHT,
    max_mib: Annotated[
        int, typer.Option(min=1, help="MiB of frames in flight, past which the same happens.")
    ] = MAX_BYTES_IN_FLIGHT // 2**20,
) -> None:
    """Answer inspections over gRPC, record every verdict and archive the rejects."""
    import asyncio
    import logging

    from linewarden.gateway.capacity import Capacity
    from linewarden.gateway.server import serving

    async def run() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        async with serving(recipes, data, listen, Capacity(max_parts, max_mib * 2**20)) as address:
            for number in _STOP_SIGNALS:
                loop.add_signal_handler(number, stop.set)
            results.print(f"listening on {address}")
            await stop.wait()
            for number in _STOP_SIGNALS:  # a second signal ends the process at once
                loop.remove_signal_handler(number)
                signal.signal(number, signal.SIG_DFL)

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    asyncio.run(run())
