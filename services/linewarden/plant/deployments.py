"""The Ray Serve application. Its import path is `linewarden.plant.deployments:application`.

Serve starts, watches and scales the stages, but no request passes through it: they pull from Redis.
"""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from ray import serve
from ray.serve._private import replica as serve_replica
from ray.serve.config import AutoscalingContext

from linewarden.gateway.memory import settle_in
from linewarden.observe.logs import start_logging
from linewarden.observe.traces import start_tracing
from linewarden.plant.load import Load
from linewarden.plant.replica import DRAIN_S, GAUGE_S, STAGES, Replica
from linewarden.plant.scaling import replicas_needed
from linewarden.plant.settings import Settings
from linewarden.plant.sizing import Sizing


def application(arguments: Mapping[str, Any]) -> serve.Application:
    """`arguments` are fields of `Sizing`, and the environment gives the rest."""
    sizing = Sizing.read(**arguments)
    downstream = None
    for stage in reversed(STAGES):  # Serve stops a deployment before those that it is given
        downstream = _deployment(stage, sizing).bind(stage, downstream)
    return downstream


def policy(context: AutoscalingContext) -> tuple[int, dict[str, Any]]:
    """Holds the count while any replica has no load to report."""
    means = context.aggregated_metrics
    try:
        loads = [
            Load(*(means[field.name][replica] for field in fields(Load)))
            for replica in context.running_replicas
        ]
    except KeyError:
        loads = []
    return replicas_needed(loads) if loads else context.target_num_replicas, {}


class StageReplica:
    """Serve calls each of these methods by its name."""

    async def __init__(self, stage: str, _downstream: object) -> None:  # type: ignore[misc]
        # Serve opens a port for requests on every interface, and has no setting to stop it.
        serve_replica.add_port_to_grpc_server = _on_loopback
        start_logging(stage)
        start_tracing(stage)
        # From the node's environment: each node names its own Triton, and Ray sees no secret.
        self._replica = Replica(stage, Settings.read())
        await self._replica.ready()
        settle_in()

    async def check_health(self) -> None:
        self._replica.check()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return asdict(self._replica.load) if self._replica.load else {}

    async def __del__(self) -> None:
        self._replica.drain()
        await self._replica.task


def _on_loopback(server: Any, _address: str) -> Any:
    return server.add_insecure_port("127.0.0.1:0")


def _deployment(stage: str, sizing: Sizing) -> serve.Deployment:
    fewest, most = sizing.replicas(stage)
    autoscaling = {
        "min_replicas": fewest,
        "max_replicas": most,
        "metrics_interval_s": GAUGE_S,
        "look_back_period_s": 5 * GAUGE_S,  # Serve samples five times in this span
        "upscale_delay_s": GAUGE_S,
        "downscale_delay_s": sizing.shrink_seconds,
        "policy": {"policy_function": policy},
    }
    # A fixed count is spared the cost of reporting its load.
    count = {"num_replicas": most} if fewest == most else {"autoscaling_config": autoscaling}
    return serve.deployment(
        StageReplica,
        name=stage,
        ray_actor_options=sizing.resources(stage),
        health_check_period_s=2,
        health_check_timeout_s=5,  # three failures in a row replace the replica
        graceful_shutdown_wait_loop_s=0.01,  # for requests, of which there are none
        graceful_shutdown_timeout_s=DRAIN_S,
        **count,
    )
