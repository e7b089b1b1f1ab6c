"""The options that every server shares, and those of every command that calls one."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from linewarden.access.credentials import Credentials
from linewarden.access.security import Security
from linewarden.contract.errors import InputError

Server = Annotated[
    str, typer.Option(metavar="ADDRESS", envvar="LINEWARDEN_SERVER", help="Any gateway.")
]

_calling = partial(typer.Option, metavar="FILE", rich_help_panel="Connection")
_serving = partial(typer.Option, metavar="FILE", rich_help_panel="Security")


def _credentials(
    token_file: Annotated[
        Path | None, _calling(help="Holds the token. Or set LINEWARDEN_TOKEN.")
    ] = None,
    ca: Annotated[Path | None, _calling(help="Who signed the server's certificate.")] = None,
    client_cert: Annotated[Path | None, _calling(help="For mutual TLS.")] = None,
    client_key: Annotated[Path | None, _calling(help="That certificate's key.")] = None,
    server_name: Annotated[
        str | None, _calling(metavar="NAME", help="What the server's certificate must name.")
    ] = None,
    tls: Annotated[
        bool | None,
        _calling(metavar=None, help="By default, on with those or a token beyond loopback."),
    ] = None,
) -> Credentials:
    return Credentials.from_environment(
        token_file,
        ca=ca,
        client_cert=client_cert,
        client_key=client_key,
        server_name=server_name,
        tls=tls,
    )


def _security(
    tokens: Annotated[
        Path | None, _serving(envvar="LINEWARDEN_TOKENS", help="Made by `linewarden tokens add`.")
    ] = None,
    tls_cert: Annotated[
        Path | None, _serving(envvar="LINEWARDEN_TLS_CERT", help="A PEM certificate chain.")
    ] = None,
    tls_key: Annotated[Path | None, _serving(envvar="LINEWARDEN_TLS_KEY", help="Its key.")] = None,
    tls_client_ca: Annotated[
        Path | None,
        _serving(envvar="LINEWARDEN_TLS_CLIENT_CA", help="Who must have signed for each client."),
    ] = None,
    allow_plaintext: Annotated[
        bool,
        typer.Option(
            "--allow-plaintext",
            envvar="LINEWARDEN_ALLOW_PLAINTEXT",
            help="Take tokens without TLS beyond loopback, as behind a proxy that encrypts.",
            rich_help_panel="Security",
        ),
    ] = False,
) -> Security:
    return Security(tokens, tls_cert, tls_key, tls_client_ca, allow_plaintext)


def with_credentials(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with the keyword-only parameter `credentials`."""
    return _with_options(command, "credentials", _credentials)


def with_security(command: Callable[..., None]) -> Callable[..., None]:
    """For a command with the keyword-only parameter `security`."""
    return _with_options(command, "security", _security)


@contextmanager
def server_errors(address: str) -> Iterator[None]:
    """A failed call becomes an `InputError` that says what to try."""
    import grpc

    hints = {
        grpc.StatusCode.UNAUTHENTICATED: "Give a token in LINEWARDEN_TOKEN or --token-file.",
        grpc.StatusCode.UNAVAILABLE: "Is it running? If it has TLS, give --ca or --tls.",
    }
    try:
        yield
    except grpc.RpcError as error:
        fault = f"the server at {address}: {error.code().name} ({error.details()})"
        raise InputError(f"{fault}\n{hints.get(error.code(), '')}".strip()) from error


def _with_options(
    command: Callable[..., None], name: str, build: Callable[..., object]
) -> Callable[..., None]:
    """Typer sees the parameters of `build` in place of the command's parameter `name`."""
    options = inspect.signature(build).parameters
    own = (each for each in inspect.signature(command).parameters.values() if each.name != name)
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *options.values())]

    @wraps(command)
    def run(**given: Any) -> None:
        built = build(**{option: given.pop(option) for option in options})
        command(**given, **{name: built})

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
