"""The call of proto/linewarden/v1/status.proto."""

from linewarden.contract.v1 import status_pb2 as pb
from linewarden.contract.v1.status_pb2_grpc import StatusServiceServicer
from linewarden.gateway.service import Context
from linewarden.observe.monitor import Monitor


class StatusService(StatusServiceServicer):
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    async def GetStatus(
        self, request: pb.GetStatusRequest, context: Context
    ) -> pb.GetStatusResponse:
        return await self._monitor.status()
