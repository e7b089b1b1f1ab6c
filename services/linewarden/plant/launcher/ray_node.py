"""A Ray node on loopback, with nothing that the application does not need.

`ray start` always adds a dashboard process, two agents, an autoscaler and a log monitor, so this
goes one layer beneath it. That layer is private, which is a reason for the narrow pin on Ray.
"""

import re
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from ray._private import services
from ray._private.node import Node
from ray._private.parameter import RayParams

from linewarden.plant.launcher.folder import short_path

_raylet = import_module("ray._raylet")  # its type stubs lack these names
_AGENT_PORTS = (
    _raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
    _raylet.METRICS_AGENT_PORT_NAME,
    _raylet.METRICS_EXPORT_PORT_NAME,
    _raylet.RUNTIME_ENV_AGENT_PORT_NAME,
)


class LeanNode(Node):  # type: ignore[misc]
    """A head, unless it is given the address of one. Its servers die with the calling thread."""

    def __init__(self, cpus: int, scratch: str, head: str | None = None) -> None:
        parameters = RayParams(
            gcs_address=head,
            node_ip_address="127.0.0.1",
            num_cpus=cpus,
            object_store_memory=80 * 2**20,  # about the least that Ray takes
            temp_dir=short_path(Path(scratch)),
            no_monitor=True,
            include_log_monitor=False,
        )
        super().__init__(parameters, head=not head, shutdown_at_exit=False)

    def start_api_server(self, **_: Any) -> None:
        """No dashboard process. It is also the one that would ask cloud metadata addresses."""

    def start_raylet(self, *arguments: Any) -> None:
        """The raylet insists on its agents, so it gets two that only wait for its end."""
        for name in _AGENT_PORTS:
            _raylet.persist_port(self.get_session_dir_path(), self.node_id, name, -1)  # not in use
        start = services.start_ray_process

        def without_agents(command: list[str], *others: Any, **options: Any) -> Any:
            command = [re.sub(r"(?<=_agent_command=).*", "sh -c cat", word) for word in command]
            return start(command, *others, **options)

        with patch.object(services, "start_ray_process", without_agents):
            super().start_raylet(*arguments)
