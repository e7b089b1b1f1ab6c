"""The model families that the training loop fits. Naming them needs no torch."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["anomaly", "detect", "classify"]


@dataclass(frozen=True)
class Family:
    kind: Kind
    module: str  # in `linewarden.training`; it has a function `plan(job: Job) -> Plan`
    suppression: Literal["hard", "soft"] = "hard"  # how serving thins out a detector's candidates


FAMILIES = {
    "detector": Family("detect", "detect.plan"),
    "classifier": Family("classify", "classify.plan"),
}
