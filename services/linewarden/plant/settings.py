"""How a plant's services find each other. Each field is also LINEWARDEN_ and its name."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_PARTS_IN_FLIGHT

PREFIX = "LINEWARDEN_"

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Variables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    @classmethod
    def read(cls, **given: Any) -> Self:
        """From the environment, but for what is given. `InputError` names each wrong variable."""
        try:
            return cls(**given)
        except ValidationError as error:
            faults = (f"{PREFIX}{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise InputError("\n".join(faults)) from None  # the cause would show the secrets

    def environment(self) -> dict[str, str]:
        """This process's environment, with the variables that give another these settings."""
        return os.environ | {
            PREFIX + name.upper(): v.get_secret_value() if isinstance(v, SecretStr) else str(v)
            for name, v in self
            if v is not None
        }


class Settings(Variables):
    """docs/plant.md explains each."""

    queue_url: SecretStr
    ledger_url: SecretStr
    s3_url: str
    s3_access_key: SecretStr
    s3_secret_key: SecretStr
    s3_bucket: str = "linewarden"
    s3_region: str = "us-east-1"
    folder: Path = Path("linewarden-data")

    listen: str = DEFAULT_ADDRESS
    max_parts: Count = MAX_PARTS_IN_FLIGHT
    max_mib: Count = MAX_BYTES_IN_FLIGHT // 2**20

    triton_address: str = "127.0.0.1:8001"
    device: Literal["cpu", "gpu"] = "cpu"
    threads: Count = 3

    ok_sample: Annotated[float, Field(ge=0, le=1)] = 0.01
    backlog_mib: Positive = 256
    spool: Path | None = None
    spool_mib: Positive = 10_240
    index_seconds: Positive = 60
    ledger_hours: Positive = 24
    ledger_mib: Positive = 1024
    archive_days: Count | None = None
