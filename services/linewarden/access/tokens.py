"""The tokens file. No message quotes it, since it may hold secrets."""

import fcntl
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from linewarden.access.callers import Caller, Role
from linewarden.access.watched import read_file
from linewarden.contract.errors import InputError

_HEADING = "# `linewarden tokens` rewrites this file, and keeps no comments: use `note` instead.\n"
_ALL = "all"


class Token(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Annotated[str, Field(pattern=r"^[\w.@-]{1,64}$")]
    roles: Annotated[list[Role], Field(min_length=1)]
    lines: list[Annotated[str, Field(min_length=1)]] | Literal["all"]
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")] | None = None
    secret: Annotated[str | None, Field(pattern="^[!-~]*$", min_length=24, repr=False)] = None
    note: str | None = None

    @field_validator("lines", mode="before")
    @classmethod
    def _list_or_all(cls, lines: object) -> object:
        if lines != _ALL and not (isinstance(lines, list) and lines):
            raise ValueError(f"give a list of lines, or the word {_ALL}")
        return lines

    @model_validator(mode="after")
    def _one_secret(self) -> Self:
        if (self.sha256 is None) == (self.secret is None):
            raise ValueError("give either sha256 or secret")
        if self.digest == digest(""):
            raise ValueError("sha256 is that of an empty secret")
        return self

    @property
    def digest(self) -> str:
        return self.sha256.lower() if self.sha256 else digest(self.secret or "")

    @property
    def caller(self) -> Caller:
        lines = frozenset(self.lines) if isinstance(self.lines, list) else None
        return Caller(self.name, frozenset(self.roles), lines)


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["1"]
    tokens: list[Token]

    @field_validator("tokens")
    @classmethod
    def _distinct(cls, tokens: list[Token]) -> list[Token]:
        if len({token.name for token in tokens}) < len(tokens):
            raise ValueError("two have the same name")
        if len({token.digest for token in tokens}) < len(tokens):
            raise ValueError("two have the same secret")
        return tokens


class _Loader(yaml.BaseLoader):
    """Every scalar is text, so a line may be called 007 or no. No key may come twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem_mark=node.start_mark)
        return mapping


def digest(secret: str) -> str:
    """Secrets are long and random, so a fast hash with no salt is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def parse_tokens(path: Path, content: bytes) -> list[Token]:
    try:
        return _File.model_validate(yaml.load(content, _Loader)).tokens
    except ValidationError as error:
        raise InputError(f"{path} is not a tokens file: {_first_fault(error)}") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" near line {mark.line + 1}" if mark else ""
        raise InputError(f"{path} is not valid YAML, or repeats a key{where}") from None


def read_tokens(path: Path) -> list[Token]:
    return parse_tokens(path, read_file(path))


def new_secret() -> str:
    return f"lw_{secrets.token_hex(24)}"


def add_token(path: Path, caller: Caller, secret: str = "", note: str | None = None) -> str:
    """Returns the secret, of which the file keeps only a hash. The file is made if need be."""
    secret, lines = secret or new_secret(), _ALL if caller.lines is None else sorted(caller.lines)
    fields = {"name": caller.name, "roles": sorted(caller.roles), "lines": lines, "note": note}
    try:
        token = Token.model_validate(fields | {"sha256": digest(secret)})
    except ValidationError as error:
        raise InputError(f"the token cannot be made: {_first_fault(error)}") from None
    with _editing(path) as tokens:
        if any(each.name == caller.name for each in tokens):
            raise InputError(f"{path} has a token {caller.name} already")
        if any(each.digest == token.digest for each in tokens):
            raise InputError(f"another token in {path} has that secret")
        tokens.append(token)
    return secret


def revoke_token(path: Path, name: str) -> None:
    with _editing(path) as tokens:
        if all(token.name != name for token in tokens):
            raise InputError(f"{path} has no token {name}")
        tokens[:] = (token for token in tokens if token.name != name)


def write_privately(path: Path, text: str) -> None:
    """Whole or not at all. A new file is for its owner alone, and an old one keeps its access."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(0o600)
        if path.exists():
            shutil.copymode(path, draft)
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        draft.replace(path)


@contextmanager
def _editing(path: Path) -> Iterator[list[Token]]:
    """Under a lock on the folder, so that an addition cannot undo a revocation beside it."""
    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        tokens = read_tokens(path) if path.exists() and path.stat().st_size else []
        yield tokens
        entries = [token.model_dump(mode="json", exclude_none=True) for token in tokens]
        document = {"format": 1, "tokens": entries}
        text = yaml.safe_dump(
            document, sort_keys=False, default_flow_style=None, allow_unicode=True
        )
        write_privately(path, _HEADING + text)
        os.fsync(folder)
    finally:
        os.close(folder)


def _first_fault(error: ValidationError) -> str:
    """Keys are cut short, since a missing space can make a secret part of one."""
    fault = error.errors()[0]
    steps = (f"#{step + 1}" if isinstance(step, int) else step[:10] for step in fault["loc"][:3])
    if not fault["loc"]:
        return "it needs `format: 1` and `tokens`"
    return f"{' '.join(steps)}: {fault['msg'].removeprefix('Value error, ')}"
