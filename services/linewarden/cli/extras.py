"""What the base install lacks."""

from collections.abc import Iterable
from importlib.util import find_spec

from linewarden.contract.errors import InputError

_TRAIN = "torch", "timm", "nncf", "onnxruntime"
_PLANT = "minio", "psutil", "pydantic_settings", "rattler", "ray", "redis", "tritonclient", "uvloop"


def require_train() -> None:
    _require("training", "train", _TRAIN)


def require_plant() -> None:
    _require("the plant", "plant", _PLANT)


def require_archive() -> None:
    _require("reading a bucket or Parquet", "archive", ("minio", "pyarrow", "pydantic_settings"))


def _require(who: str, extra: str, modules: Iterable[str]) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            f'{who} needs the extra "{extra}": in the source, pip install ".[{extra}]"'
        )
