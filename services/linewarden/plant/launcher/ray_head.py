"""The `ray` service: a head node on loopback, with the application deployed on it."""

import logging
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory
from threading import Event, Thread

from linewarden.plant.sizing import Sizing

log = logging.getLogger(__name__)

APPLICATION = "linewarden"
HEARTBEAT_FILE, HEARTBEAT_S = "heartbeat", 5

TUNING = {
    # One stream of log lines, and small files.
    "RAY_LOG_TO_STDERR": "1",
    "RAY_BACKEND_LOG_LEVEL": "error",
    "RAY_LOGGER_LEVEL": "warning",
    "RAY_ROTATION_MAX_BYTES": str(2**20),
    "RAY_ROTATION_BACKUP_COUNT": "1",
    "RAY_event_log_reporter_enabled": "0",
    "RAY_debug_dump_period_milliseconds": "0",
    # No metrics, and no history of health checks, which would grow for hours.
    "RAY_enable_metrics_collection": "0",
    "RAY_event_stats": "0",
    "RAY_enable_timeline": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "60000",
    # Ray's loops suit thousands of tasks a second. Here it starts a replica now and then.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
    "RAY_raylet_report_resources_period_milliseconds": "1000",
    "RAY_raylet_check_gc_period_milliseconds": "5000",
    "RAY_gcs_pull_resource_loads_period_milliseconds": "10000",
    "RAY_kill_idle_workers_interval_ms": "5000",
    "RAY_object_manager_timer_freq_ms": "5000",
    "RAY_local_fs_monitor_interval_ms": "60000",
    "RAY_report_worker_backlog_interval_ms": "10000",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    # Replicas have deadlines to keep.
    "RAY_worker_niceness": "0",  # or they would yield the CPU to every other program
    "RAY_memory_monitor_refresh_ms": "0",  # it would kill replicas for other programs' memory
    "RAY_SERVE_FORCE_STOP_UNHEALTHY_REPLICAS": "1",  # they cannot drain
    "RAY_enable_pipe_based_agent_to_parent_health_check": "1",  # `LeanNode` needs it
}


@contextmanager
def running(folder: Path, sizing: Sizing) -> Iterator[str]:
    """Yields Ray's address once every stage is at work. Leaving drains them, in order.

    If one of Ray's own servers dies, so does this process, for its supervisor to start afresh.
    """
    keep_ray_at_home(folder)
    os.environ.update(TUNING | os.environ)
    import ray  # only now, as it reads that environment when it is imported
    from ray import serve

    from linewarden.plant.deployments import application
    from linewarden.plant.launcher.ray_node import LeanNode

    with TemporaryDirectory() as scratch:
        node, stopping = LeanNode(sizing.cpus(), scratch), Event()
        try:
            for name, process in node.live_processes():
                Thread(target=_die_with, args=(name, process, stopping), daemon=True).start()
            ray.init(node.address, log_to_driver=False, _node_ip_address=node.node_ip_address)
            serve.start(proxy_location="Disabled")
            serve.run(application(sizing.model_dump()), name=APPLICATION, route_prefix=None)
            heart = folder / HEARTBEAT_FILE, node.node_id, stopping
            Thread(target=_beat, args=heart, daemon=True).start()
            yield node.address
            stopping.set()
            serve.shutdown()
            ray.shutdown()
        finally:
            stopping.set()
            node.kill_all_processes(check_alive=False, allow_graceful=True)


def is_beating(folder: Path) -> bool:
    try:
        return time.time() - (folder / HEARTBEAT_FILE).stat().st_mtime < 2 * HEARTBEAT_S
    except FileNotFoundError:
        return False


def keep_ray_at_home(folder: Path) -> None:
    """Before Ray is imported: it calls nobody, and nobody may call it without its token."""
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))  # as HOME is to change
    os.environ.update(
        RAY_AUTH_MODE="token",
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # or it would look for an address beyond loopback
        HOME=str(folder.absolute()),
    )
    # With this file in its home, Ray does not ask cloud metadata addresses where it runs.
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ray_bootstrap_config.yaml").write_text("{}")


def _die_with(name: str, process: Popen[bytes], stopping: Event) -> None:
    process.wait()
    if not stopping.is_set():
        log.critical("Ray's %s has died", name)
        os._exit(1)  # the main thread may be waiting for it


def _beat(file: Path, node_id: str, stopping: Event) -> None:
    """Touch the file while Ray can mend its replicas: Serve answers, and the node lives."""
    import ray
    from ray import serve

    while not stopping.is_set():
        try:
            lives = any(node["Alive"] for node in ray.nodes() if node["NodeID"] == node_id)
            if lives and APPLICATION in serve.status().applications:
                file.touch()
        except Exception as error:  # as while Ray starts its controller again
            log.warning("no heartbeat: %r", error)
        stopping.wait(HEARTBEAT_S)
