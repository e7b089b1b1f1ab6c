"""A client for a plant's recipes. A call that fails raises `grpc.RpcError`."""

import os
from typing import Self

from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.v1 import recipe_pb2 as pb
from linewarden.contract.v1.recipe_pb2_grpc import RecipeServiceStub
from linewarden.gateway.client import open_channel
from linewarden.recipe.load import CHECKSUM_FILE, SPEC_FILE, load_recipe


class RecipeAdmin:
    """An empty line means the whole plant. proto/linewarden/v1/recipe.proto explains each call.

    >>> with RecipeAdmin("127.0.0.1:50051") as admin:
    ...     admin.activate(admin.push("recipes/bottle"), line="filler-2")
    """

    def __init__(self, address: str = DEFAULT_ADDRESS, *, timeout: float = 660) -> None:
        self._channel, self._timeout = open_channel(address), timeout
        self._stub = RecipeServiceStub(self._channel)

    def push(self, folder: str | os.PathLike[str]) -> str:
        """Returns the version. A recipe that is not whole raises `InputError`, unsent."""
        recipe = load_recipe(folder)
        files = {name: recipe.read(name) for name in recipe.checksums}
        files |= {name: (recipe.folder / name).read_bytes() for name in (SPEC_FILE, CHECKSUM_FILE)}
        return self._stub.PushRecipe(pb.PushRecipeRequest(files=files), self._timeout).version

    def prepare(self, version: str) -> None:
        self._stub.PrepareRecipe(pb.PrepareRecipeRequest(version=version), self._timeout)

    def activate(self, version: str, line: str = "") -> None:
        request = pb.ActivateRecipeRequest(version=version, line=line)
        self._stub.ActivateRecipe(request, self._timeout)

    def roll_back(self, line: str = "", name: str = "") -> None:
        self._stub.RollBackRecipe(pb.RollBackRecipeRequest(line=line, name=name), self._timeout)

    def retire(self, name: str, line: str = "") -> None:
        self._stub.RetireRecipe(pb.RetireRecipeRequest(line=line, name=name), self._timeout)

    def versions(self) -> list[pb.RecipeVersion]:
        return list(self._stub.ListVersions(pb.ListVersionsRequest(), self._timeout).versions)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
