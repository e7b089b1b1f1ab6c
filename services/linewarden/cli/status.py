"""`linewarden status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.access.credentials import Credentials
from linewarden.cli.connection import Server, server_errors, with_credentials
from linewarden.cli.output import printable, results
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.verdicts import to_json

if TYPE_CHECKING:
    from linewarden.contract.v1.status_pb2 import GetStatusResponse

_PATIENCE_S = 10
_STYLES = {"well": "green", "unwell": "bold red"}


@with_credentials
def status(
    server: Server = DEFAULT_ADDRESS,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    *,
    credentials: Credentials,
) -> None:
    """Say which components of a plant or server are unwell, and why. Exits with 1 if any is."""
    answer = _ask(server, credentials)
    if as_json:
        typer.echo(to_json(answer).encode())
    else:
        _show(answer)
    raise typer.Exit(0 if answer.well else 1)


def _ask(server: str, credentials: Credentials) -> "GetStatusResponse":
    """A gateway that gives no answer is the unwell component."""
    import grpc

    from linewarden.contract.v1 import status_pb2 as pb
    from linewarden.contract.v1.status_pb2_grpc import StatusServiceStub
    from linewarden.gateway.channel import open_channel

    with server_errors(server), open_channel(server, credentials) as channel:
        try:
            return StatusServiceStub(channel).GetStatus(pb.GetStatusRequest(), _PATIENCE_S)
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                reason = f"{server} gave no answer in {_PATIENCE_S} s"
            elif error.code() == grpc.StatusCode.UNAVAILABLE:
                reason = (
                    f"{server} cannot be reached. It is down, or still waits for its ledger and "
                    f"recipes, or needs --ca or --tls ({error.details()})"
                )
            else:
                raise
    gateway = pb.Component(name="gateway", health=pb.HEALTH_UNWELL, reason=reason)
    return pb.GetStatusResponse(components=[gateway])


def _show(answer: "GetStatusResponse") -> None:
    """A line for each component, however long, so that grep finds all of it."""
    from rich.text import Text

    from linewarden.contract.v1.status_pb2 import Health

    width = max((len(each.name) for each in answer.components), default=0)
    for each in answer.components:
        health = Health.Name(each.health).removeprefix("HEALTH_").lower()
        marked = f"{health:8}", _STYLES.get(health, "yellow")
        name = printable(each.name).ljust(width + 2)
        results.print(Text.assemble(name, marked, " ", printable(each.reason)))
