"""The plant's stages as Ray Serve's guide would chain them, to measure the plant against.

    python benchmarks/peers/stock_serve.py RECIPE --data FOLDER

Serve's gRPC proxy calls an ingress, which calls preprocess, which calls the model, and then the
aggregator. The stages run the plant's own code, and the model runs on OpenVINO in its deployment.
It keeps no ledger and no archive, and has no dashboard, all of which is in its favour.
"""

import asyncio
import os
import signal
import socket
import threading
from asyncio import run_coroutine_threadsafe
from pathlib import Path
from typing import Annotated

import typer

from linewarden.aggregator.rules import decide
from linewarden.contract.geometry import Image
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.inspection_pb2 import InspectRequest, InspectResponse
from linewarden.contract.v1.verdict_pb2 import Verdict, ViewResult
from linewarden.inference.parity import load_proven
from linewarden.inference.runtime import Model, Outputs
from linewarden.inspector import Inspector
from linewarden.plant.launcher.ray_head import keep_ray_at_home
from linewarden.recipe.load import Recipe, load_recipe

ANY_PORT = "127.0.0.1", 0
SERVICER = "linewarden.contract.v1.inspection_pb2_grpc.add_InspectionServiceServicer_to_server"


class Models:
    def __init__(self, folder: Path) -> None:
        recipe = load_recipe(folder)
        self._models = {name: load_proven(recipe, name) for name in recipe.cards}

    async def __call__(self, name: str, tile: Image) -> Outputs:
        return await asyncio.to_thread(self._models[name], tile)


class Preprocess:
    def __init__(self, folder: Path, models) -> None:
        async def score(name: str, tile: Image) -> Outputs:
            return await models.remote(name, tile)

        def remote_model(_: Recipe, name: str) -> Model:
            return lambda tile: run_coroutine_threadsafe(score(name, tile), self._loop).result()

        self._inspector = Inspector(folder, remote_model)

    async def __call__(self, view: str, frame: Frame) -> ViewResult:
        self._loop = asyncio.get_running_loop()
        view = self._inspector.recipe.spec.view_name(view)
        return (await asyncio.to_thread(self._inspector.examine, view, frame)).result


class Aggregator:
    def __init__(self, folder: Path) -> None:
        self._recipe = load_recipe(folder)

    async def __call__(self, results: list[ViewResult]) -> Verdict:
        return decide(self._recipe, results)


class Ingress:
    def __init__(self, preprocess, aggregator) -> None:
        self._preprocess, self._aggregator = preprocess, aggregator

    async def Inspect(self, request: InspectRequest) -> InspectResponse:
        views = (self._preprocess.remote(view.name, view.frame) for view in request.views)
        verdict = await self._aggregator.remote(await asyncio.gather(*views))
        verdict.line, verdict.part_id = request.line, request.part_id
        return InspectResponse(verdict=verdict)


def main(recipe: Path, data: Annotated[Path, typer.Option()]) -> None:
    keep_ray_at_home(data)
    os.environ.update(RAY_worker_niceness="0")  # as the plant's replicas have
    import ray  # only now, as it reads the environment when it is imported
    from ray import serve

    with socket.create_server(ANY_PORT) as probe, socket.create_server(ANY_PORT) as other:
        port, http_port = probe.getsockname()[1], other.getsockname()[1]
    ray.init(include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1")
    serve.start(
        http_options={"port": http_port},
        grpc_options={"port": port, "grpc_servicer_functions": [SERVICER]},
    )
    # Room for every call in flight, or Serve would spend its time on retries.
    deploy = serve.deployment(max_ongoing_requests=100, ray_actor_options={"num_cpus": 0})
    folder = recipe.resolve()
    preprocess = deploy(Preprocess).bind(folder, deploy(Models).bind(folder))
    serve.run(deploy(Ingress).bind(preprocess, deploy(Aggregator).bind(folder)))

    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    print(f"listening on 127.0.0.1:{port}", flush=True)
    while not stop.wait(1):
        pass
    serve.shutdown()
    ray.shutdown()


if __name__ == "__main__":
    typer.run(main)
