"""One load of a model in Triton, as a `Model`."""

import logging
from collections.abc import Mapping
from contextlib import closing
from typing import Self

import numpy as np

from linewarden.contract.geometry import Image
from linewarden.inference.runtime import Outputs
from linewarden.inference.triton_client import Refused
from linewarden.inference.triton_node import MODEL_PREFIX, Node, Region
from linewarden.recipe.load import digest
from linewarden.recipe.triton import Dims

log = logging.getLogger(__name__)


def content_name(config: str, onnx: bytes) -> str:
    """The same in every client and recipe that holds this model."""
    return MODEL_PREFIX + digest(config.encode() + onnx)[:32]


class TritonModel:
    """Each load has a random version, which every call names. So after Triton restarts no call
    reaches the model again, even if another client is the first to load it."""

    def __init__(self, node: Node, name: str, version: str, outputs: Mapping[str, Dims]) -> None:
        self.name, self.version = name, version
        self.failed = False  # in any call so far
        self.lost_process = False  # one of those in which Triton runs it has died
        self._node, self._outputs = node, outputs
        self._claim = node.claim(name)
        self._shares_memory = node.has_triton
        self._idle: list[Region] = []  # one for each call that has run at the same time

    @classmethod
    def join(
        cls, node: Node, config: str, onnx: bytes, outputs: Mapping[str, Dims], broken: str = ""
    ) -> Self:
        """The load that Triton has, or a new one if it has none or just the `broken` version."""
        name = content_name(config, onnx)
        with closing(node.claim(name)), node.alone_with(name):
            version = node.client.version(name)
            if version is None or version == broken:
                version = node.client.load(name, config, onnx)
            return cls(node, name, version, outputs)

    def __call__(self, tile: Image) -> Outputs:
        try:
            batches = self._infer(tile)
            if not all(name in batches and batches[name].size for name in self._outputs):
                raise Refused(f"Triton at {self._node.client.address} gave an empty tensor")
        except OSError as error:
            self.lost_process |= "Stub process" in str(error)
            self.failed = True
            raise
        return {
            name: batches[name][0] if dims else batches[name].reshape(())
            for name, dims in self._outputs.items()
        }

    def close(self) -> None:
        """Give up its claims. Calls that have begun still end."""
        self._claim.close()
        idle, self._idle, self._shares_memory = self._idle, [], False
        for region in list(idle):
            region.claim.close()

    def _infer(self, tile: Image) -> Outputs:
        region = self._take_region(tile.nbytes)
        if region is None:
            return self._node.client.infer(self.name, self.version, tile)
        try:
            np.ndarray(tile.shape, np.uint8, region.memory)[...] = tile
            return self._node.client.infer(self.name, self.version, tile, region.name)
        finally:
            self._idle.append(region)
            if not self._shares_memory:
                region.claim.close()

    def _take_region(self, size: int) -> Region | None:
        if not self._shares_memory:
            return None
        try:
            region = self._idle.pop()
        except IndexError:
            pass
        else:
            if len(region.memory) >= size:
                return region
            region.claim.close()
        try:
            # A power of two, so that all the regions outgrown take less than the one in use.
            return self._node.new_region(1 << size.bit_length())
        except ConnectionError:
            raise
        except OSError as error:  # /dev/shm is full, or is not the one that Triton sees
            log.warning("tiles go to Triton over gRPC, without shared memory: %s", error)
            self._shares_memory = False
            return None
