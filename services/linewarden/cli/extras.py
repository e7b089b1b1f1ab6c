"""What the base install lacks."""

from importlib.util import find_spec

from linewarden.contract.errors import InputError

_PLANT = "minio", "psutil", "pydantic_settings", "rattler", "ray", "redis", "tritonclient", "uvloop"


def require_plant() -> None:
    if not all(map(find_spec, _PLANT)):
        raise InputError('the plant needs the extra "plant": in the source, pip install ".[plant]"')
