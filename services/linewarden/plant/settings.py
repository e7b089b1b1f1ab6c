"""How a plant's services find each other. Each field is also LINEWARDEN_ and its name."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from linewarden.access.security import Security
from linewarden.archive.layout import OK_SAMPLE
from linewarden.archive.s3 import S3Store
from linewarden.contract.address import CONSOLE_ADDRESS, DEFAULT_ADDRESS
from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_PARTS_IN_FLIGHT

PREFIX = "LINEWARDEN_"

_REDIS_URL = re.compile(
    r"rediss?://([^/?#\[\]]*@)?([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/\d*)?(\?[^@]*)?|unix://.+"
)

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Variables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    @classmethod
    def read(cls, **given: Any) -> Self:
        """From the environment, but for what is given. `InputError` names each wrong variable.

        A variable may also be a file of its name, in the folder that LINEWARDEN_SECRETS names.
        """
        given["_secrets_dir"] = os.environ.get(f"{PREFIX}SECRETS") or None
        try:
            return cls(**given)
        except ValidationError as error:
            faults = (f"{PREFIX}{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise InputError("\n".join(faults)) from None  # the cause would show the secrets

    def environment(self) -> dict[str, str]:
        """This process's environment, with the variables that give another these settings."""
        return os.environ | {
            PREFIX + name.upper(): _as_text(v) for name, v in self if v is not None
        }


def _as_text(value: object) -> str:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return json.dumps(value) if isinstance(value, dict) else str(value)


class BucketSettings(Variables):
    s3_url: str
    s3_access_key: SecretStr
    s3_secret_key: SecretStr
    s3_bucket: str = "linewarden"
    s3_region: str = "us-east-1"


def open_bucket(settings: BucketSettings) -> S3Store:
    keys = settings.s3_access_key.get_secret_value(), settings.s3_secret_key.get_secret_value()
    return S3Store(settings.s3_url, *keys, settings.s3_bucket, settings.s3_region)


class Settings(BucketSettings):
    """docs/plant.md explains each."""

    queue_url: SecretStr  # or several, with spaces between
    queue_lines: Annotated[dict[str, int], NoDecode] = {}
    ledger_url: SecretStr
    folder: Path = Path("linewarden-data")

    listen: str = DEFAULT_ADDRESS
    monitor: str | None = None
    console: str = CONSOLE_ADDRESS
    tokens: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    allow_plaintext: bool = False

    max_connection_seconds: Positive | None = None
    journals: Path | None = None
    merge_seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    max_parts: Count = MAX_PARTS_IN_FLIGHT
    max_mib: Count = MAX_BYTES_IN_FLIGHT // 2**20

    triton_address: str = "127.0.0.1:8001"
    device: Literal["cpu", "gpu"] = "cpu"
    threads: Count = 3

    ok_sample: Annotated[float, Field(ge=0, le=1)] = OK_SAMPLE
    backlog_mib: Positive = 256
    spool: Path | None = None
    spool_mib: Positive = 10_240
    index_seconds: Positive = 60
    ledger_hours: Positive = 24
    ledger_mib: Positive = 1024
    ledger_vouched: bool = False
    archive_days: Count | None = None
    console_parts: Count | None = None

    @property
    def queue_urls(self) -> list[str]:
        return self.queue_url.get_secret_value().split()

    @property
    def security(self) -> Security:
        return Security(
            self.tokens, self.tls_cert, self.tls_key, self.tls_client_ca, self.allow_plaintext
        )

    @field_validator("queue_url")
    @classmethod
    def _different_servers(cls, value: SecretStr) -> SecretStr:
        urls = value.get_secret_value().split()
        if not urls or len(set(urls)) < len(urls) or any(url.count("://") != 1 for url in urls):
            raise ValueError("give one Redis URL, or several different ones with spaces between")
        return value

    @field_validator("queue_url", "ledger_url")
    @classmethod
    def _well_formed(cls, value: SecretStr) -> SecretStr:
        """Redis's client would quote a piece of the password as it failed."""
        for url in value.get_secret_value().split():
            if not _REDIS_URL.fullmatch(url):
                raise ValueError(
                    "give redis://:PASSWORD@HOST:PORT or rediss://, with any / ? # [ ] in the "
                    "password percent-encoded"
                )
        return value

    @field_validator("queue_lines", mode="before")
    @classmethod
    def _from_json(cls, value: object) -> object:
        """Here, and not as the variable is read, so that its fault is named like any other."""
        return json.loads(value) if isinstance(value, str) else value

    @field_validator("queue_lines")
    @classmethod
    def _on_known_queues(cls, value: dict[str, int], info: ValidationInfo) -> dict[str, int]:
        if urls := info.data.get("queue_url"):
            last = len(urls.get_secret_value().split()) - 1
            for line, number in value.items():
                if not 0 <= number <= last:
                    raise ValueError(f"{line!r} is on queue {number}, but they are 0 to {last}")
        return value
