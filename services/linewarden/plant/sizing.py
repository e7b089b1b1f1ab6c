"""What replicas ask Ray for, and how many there may be."""

import math
from typing import Annotated, Literal

from pydantic import Field

from linewarden.parallel import cpu_count
from linewarden.plant.replica import STAGES
from linewarden.plant.settings import Count, Positive, Variables

_SPARE_CORES = 2  # for the gateway, Redis and the light stages


class Sizing(Variables):
    """docs/up.md explains each. The counts and resources are those of preprocess."""

    device: Literal["cpu", "gpu"] = "cpu"
    min_replicas: Count = 1
    max_replicas: Count | None = None
    replica_cpus: Positive = 2  # its own, and its share of Triton's
    replica_gpus: Annotated[float, Field(ge=0, le=1)] | None = None
    shrink_seconds: Positive = 300

    def replicas(self, stage: str) -> tuple[int, int]:
        """The fewest and the most."""
        have_cores = int((cpu_count() - _SPARE_CORES) / self.replica_cpus)
        most = max(self.min_replicas, self.max_replicas or have_cores)
        if stage == "preprocess":
            return self.min_replicas, most
        fewest = min(self.min_replicas, 2)
        return fewest, max(fewest, math.ceil(most / 2))

    def resources(self, stage: str) -> dict[str, float]:
        if stage != "preprocess":
            return {"num_cpus": 0.5}
        # The node's Triton does the work on the GPU: asking for a share puts the replica beside it.
        usual = 0.25 if self.device == "gpu" else 0
        gpus = usual if self.replica_gpus is None else self.replica_gpus
        return {"num_cpus": self.replica_cpus, "num_gpus": gpus}

    def cpus(self) -> int:
        """What one node must declare to hold the most of every stage."""
        return math.ceil(sum(self.replicas(s)[1] * self.resources(s)["num_cpus"] for s in STAGES))
