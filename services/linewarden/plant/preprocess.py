"""The preprocess stage: a view is decoded, located and cropped here, and scored by Triton."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from linewarden.aggregator.rules import undecided_view
from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED, CAUSE_NO_WORKER, ViewResult
from linewarden.gateway.chores import chores, persist, repeat
from linewarden.gateway.recipes.shelf import Shelf
from linewarden.gateway.workers import warmed
from linewarden.inference.runtime import Model, Outputs
from linewarden.inference.triton import Triton
from linewarden.inspector import Inspector
from linewarden.plant.hands import Hands
from linewarden.plant.load import Gauge, Load, Stopwatch
from linewarden.plant.member import joining
from linewarden.plant.settings import Settings
from linewarden.plant.shadow import shadow_lane
from linewarden.recipe.load import Recipe

_HEAL_EVERY_S = 0.2


@asynccontextmanager
async def working(settings: Settings) -> AsyncIterator[Gauge]:
    async with AsyncExitStack() as stack:
        triton = Triton(settings.triton_address, settings.device)
        stack.callback(triton.close)
        member = await stack.enter_async_context(
            joining(
                settings,
                "preprocess",
                lambda recipe: _prepare(recipe, triton),
                lambda held: triton.keep_only([inspector.recipe for inspector in held]),
            )
        )
        examine, stopwatch = partial(_examine, member.shelf), Stopwatch(settings.threads)
        await stack.enter_async_context(shadow_lane(member, stopwatch.idle))
        crews = [
            Hands(url, settings.threads, examine, member.offers[queue], stopwatch)
            for url, queue in zip(settings.queue_urls, member.queues, strict=True)
        ]
        stack.push_async_callback(lambda: asyncio.gather(*(hands.stop() for hands in crews)))

        def set_able(able: bool) -> None:
            for hands in crews:
                hands.set_able(able)

        async def tend_triton() -> None:
            try:
                await asyncio.to_thread(triton.heal)
            except OSError:
                set_able(False)
                raise
            set_able(True)

        await persist(tend_triton, "reaching Triton")
        check = await stack.enter_async_context(
            chores(repeat(tend_triton, _HEAL_EVERY_S, "reaching Triton"))
        )
        await persist(lambda: member.queues.answers(member.report), "reporting to the queue")

        async def gauge() -> Load:
            for part_of_stage in (member.check, check, *(hands.check for hands in crews)):
                part_of_stage()
            return await member.queues.load("preprocess", stopwatch.busy())

        yield gauge


def _prepare(recipe: Recipe, triton: Triton) -> Inspector:
    """Loaded, proven, and warm."""
    inspector = Inspector(
        recipe, lambda recipe, name: _undecided_if_down(triton.load(recipe, name))
    )
    return warmed(inspector).inspector


def _undecided_if_down(model: Model) -> Model:
    def run(tile: Image) -> Outputs:
        try:
            return model(tile)
        except OSError as error:
            raise Undecidable(CAUSE_NO_WORKER, "Triton did not answer") from error

    return run


def _examine(shelf: Shelf[Inspector], version: str, view: str, frame: Frame) -> ViewResult:
    if inspector := shelf.held.get(version):
        return inspector.examine(view, frame).result
    fault = shelf.faults.get(version, "it is still being loaded")
    return undecided_view(view, CAUSE_CHECK_FAILED, f"a worker cannot run this version: {fault}")
