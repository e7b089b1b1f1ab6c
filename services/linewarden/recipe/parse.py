"""Text to checked values, with errors that name the file and the key."""

import json
import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_YAML_DEPTH

Model = TypeVar("Model", bound=BaseModel)

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NOTHING = ("", "~", "null", "Null", "NULL")
_MAX_PROBLEMS = 20


class _Loader(yaml.CBaseLoader):
    """Values stay as they were typed, and the schema says what they mean.

    YAML's own guesses would read the name 1.10 as 1.1, and a deadline of 0100 as 64.
    """

    def construct_scalar(self, node: Any) -> Any:
        if node.style:  # quoted
            return node.value
        if node.value in _NOTHING:
            return None
        return int(node.value) if _WHOLE_NUMBER.fullmatch(node.value) else node.value

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _fault("a key is a name", key)
            if key.value in mapping:  # which would silently drop a check or a view
                raise _fault(f"the key {key.value!r} appears twice", key)
            mapping[key.value] = self.construct_object(value, deep=deep)
        return mapping


def read_text(file: Path, limit_bytes: int) -> str:
    """As any editor saves Unicode. A byte order mark and Windows line ends leave no trace."""
    require_shorter(file, limit_bytes)
    with file.open("rb") as stream:
        encoding = json.detect_encoding(stream.read(4))
    try:
        return file.read_text(encoding)
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not saved as UTF-8") from error


def require_shorter(file: Path, limit_bytes: int) -> None:
    if file.stat().st_size > limit_bytes:
        kib = limit_bytes // 1024
        limit = f"{kib} KiB" if kib < 1024 else f"{kib // 1024} MiB"
        raise InputError(f"{file} is past the limit of {limit}")


def parse_yaml(text: str, source: str) -> Any:
    """Mappings, lists, whole numbers, None, and otherwise text, for `validate` to convert."""
    try:
        _refuse_bombs(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        lines = text.splitlines()
        # What is never closed is noticed only later, so its start is shown too.
        marks = filter(None, (error.context_mark, error.problem_mark))
        numbers = dict.fromkeys(min(mark.line, len(lines) - 1) for mark in marks)
        shown = "".join(f"\n  line {number + 1}: {lines[number][:100]!r}" for number in numbers)
        raise InputError(f"{source}: {error.problem}{shown}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: {error}") from error


def validate(model: type[Model], fields: Any, source: str) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        problems = [
            (
                ".".join(map(str, problem["loc"])),
                "unknown key"
                if problem["type"] == "extra_forbidden"
                else problem["msg"].removeprefix("Value error, "),
            )
            for problem in error.errors()[:_MAX_PROBLEMS]
        ]
        lines = (": ".join(filter(None, (source, *problem))) for problem in problems)
        raise InputError("\n".join(dict.fromkeys(lines))) from error


def _refuse_bombs(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            problem = f"write out the value of *{event.anchor}: aliases are not supported"
            raise _fault(problem, event)
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise _fault("tags are not supported", event)
        if depth > MAX_YAML_DEPTH:
            raise _fault(f"values are nested past the limit of {MAX_YAML_DEPTH} levels", event)


def _fault(problem: str, at: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)
