"""The model families that the training loop fits. Naming them needs no torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # every command imports this module, and Pydantic is slow to load
    from linewarden.recipe.schema import Kind


@dataclass(frozen=True)
class Family:
    kind: "Kind"
    module: str  # in `linewarden.training`; it has a function `plan(job: Job) -> Plan`
    suppression: Literal["hard", "soft"] = "hard"  # how serving thins out a detector's candidates
    cpu_minutes: float | None = None  # in place of a schedule that only a GPU could finish


FAMILIES = {
    "detector": Family("detect", "detect.plan"),
    "classifier": Family("classify", "classify.plan"),
    "cbam-cae": Family("anomaly", "papers.cbam_cae.plan", cpu_minutes=45),
    "ssd-gc": Family("detect", "papers.ssd_gc.plan", "soft", cpu_minutes=45),
    "ssd-rfb": Family("detect", "papers.ssd_rfb.plan", cpu_minutes=45),
    "faster-rcnn": Family("detect", "papers.faster_rcnn.plan", cpu_minutes=45),
    "parallel-dw": Family("classify", "papers.parallel_dw.plan", cpu_minutes=45),
}
