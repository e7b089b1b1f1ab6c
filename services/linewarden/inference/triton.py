"""Running models in Triton: `Inspector(recipe, Triton(address).load)`."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from threading import Lock
from typing import Literal

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Image
from linewarden.inference.parity import Way, parity_fault, ways_to_run
from linewarden.inference.runtime import Model, Outputs
from linewarden.inference.tiles import reference_tiles
from linewarden.inference.triton_client import Client, Refused
from linewarden.inference.triton_model import TritonModel
from linewarden.inference.triton_node import Node
from linewarden.recipe.card import onnx_path
from linewarden.recipe.load import Recipe
from linewarden.recipe.triton import GPU_ENGINES, INSTANCES, config_text, read_signature

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Proven:
    recipe: Recipe
    model: TritonModel


class Triton:
    """One client's models in one Triton. Any thread may use it. It needs no Triton to be made."""

    def __init__(self, address: str, device: Literal["cpu", "gpu"] = "cpu") -> None:
        self._client, self._device = Client(address), device
        self._node = Node(self._client)
        self._proven: dict[tuple[str, str], _Proven] = {}  # by recipe version and model
        self._lock = Lock()  # to change it; calls read it without

    def load(self, recipe: Recipe, name: str) -> Model:
        """The model, warm and proven. `InputError` if it is at fault, `OSError` if Triton is."""
        key = (recipe.version, name)
        if key not in self._proven:
            proven = _Proven(recipe, self._prove(recipe, name))
            with self._lock:
                if self._proven.setdefault(key, proven) is not proven:
                    proven.model.close()

        def model(tile: Image) -> Outputs:
            if not (current := self._proven.get(key)):
                raise OSError(f"model {name} of recipe {recipe.spec.name} is no longer loaded")
            return current.model(tile)

        return model

    def keep_only(self, recipes: Iterable[Recipe]) -> None:
        """Let go of all other models, and unload those that no client on this node uses."""
        self._let_go(but={recipe.version for recipe in recipes})
        with suppress(OSError):  # the next call removes what this one could not
            self._node.drop_unclaimed_models(self._client.models())
            self._node.drop_unclaimed_regions()

    def heal(self) -> None:
        """Load and prove again whatever Triton has lost. `OSError` until every model serves."""
        self._client.require_live()
        for key, old in self._proven.copy().items():
            if old.model.failed or not self._client.is_ready(old.model.name, old.model.version):
                new = _Proven(old.recipe, self._restore(old, key[1]))
                with self._lock:
                    if wanted := self._proven.get(key) is old:
                        self._proven[key] = new
                (old if wanted else new).model.close()
                if not wanted:  # it was let go meanwhile, and so has just been loaded for nobody
                    self._node.drop_unclaimed_models([new.model.name])
                self._node.drop_unclaimed_regions()

    def close(self) -> None:
        """Models stay loaded for the client that comes next."""
        self._let_go(but=set())
        with suppress(OSError):
            self._node.drop_unclaimed_regions()
        self._client.close()

    def _let_go(self, but: set[str]) -> None:
        with self._lock:
            for key in [key for key in self._proven if key[0] not in but]:
                self._proven.pop(key).model.close()

    def _restore(self, old: _Proven, name: str) -> TritonModel:
        # Triton goes on calling a model ready after a process that ran it has died, and on a busy
        # machine a proof may reach only the other.
        if not old.model.lost_process:
            with suppress(OSError, InputError):
                return self._prove(old.recipe, name)
        try:
            return self._prove(old.recipe, name, broken=old.model.version)
        except InputError as error:
            raise OSError(str(error)) from error

    def _prove(self, recipe: Recipe, name: str, broken: str = "") -> TritonModel:
        """In the fastest engine that keeps the recipe's verdicts."""
        self._node.drop_unclaimed_regions()
        card, onnx = recipe.cards[name], recipe.read(onnx_path(name))
        signature = read_signature(card, onnx, reference_tiles(recipe, name)[0].shape)
        faults = {}
        ways = map(Way, GPU_ENGINES) if self._device == "gpu" else ways_to_run(recipe, name)
        for engine, size, tolerance in ways:
            config = config_text(signature, engine, one_size=size is not None)
            try:
                model = TritonModel.join(self._node, config, onnx, signature.outputs, broken)
            except Refused as error:
                faults[engine] = f"in {engine}, {error}"
                continue
            if (fault := _fault(recipe, name, model, tolerance)) is None:
                log.info("model %s of %s runs in %s", name, recipe.spec.name, engine)
                return model
            faults[engine] = f"in {engine}, {fault}"
            self._node.drop_unclaimed_models([model.name])
        self._client.require_live()  # one that is stopping refuses any model
        raise InputError(
            f"recipe {recipe.spec.name}: model {name} does not run in Triton as it did when "
            f"calibrated ({'; '.join(faults.values())})"
        )


def _fault(recipe: Recipe, name: str, model: TritonModel, tolerance: float | None) -> str | None:
    """Its fault in parity. A model that does not pass is closed."""
    with ExitStack() as stack:
        stack.callback(model.close)
        for _ in range(INSTANCES):  # they take calls in turn
            if fault := parity_fault(recipe, name, model, tolerance):
                return fault
        stack.pop_all()
        return None
