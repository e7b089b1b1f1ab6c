"""Text to checked values, with errors that name the file and the key."""

from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from linewarden.contract.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_MAX_DEPTH = 16


class _Loader(yaml.SafeLoader):
    """Refuses a doubled key, which would silently drop a check or a view."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key, value in node.value:
            # Keys are taken as typed: a view may be called 1, or no.
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key is a name", problem_mark=key.start_mark)
            if key.value in mapping:
                problem = f"the key {key.value!r} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            mapping[key.value] = self.construct_object(value, deep=deep)
        return mapping


def parse_yaml(text: str, source: str) -> Any:
    try:
        _refuse_bombs(text)
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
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
            for problem in error.errors()
        ]
        lines = (": ".join(filter(None, (source, *problem))) for problem in problems)
        raise InputError("\n".join(lines)) from error


def _refuse_bombs(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if isinstance(event, yaml.AliasEvent):
            raise ValueError(f"write out the value of *{event.anchor}: aliases are not supported")
        if depth > _MAX_DEPTH:
            raise ValueError(f"values are nested past the limit of {_MAX_DEPTH} levels")
