"""A client for a server's recipes. A call that fails raises `grpc.RpcError`."""

import os
from typing import Any, Self

from linewarden.access.credentials import Credentials
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.errors import InputError
from linewarden.contract.v1 import recipe_pb2 as pb
from linewarden.contract.v1.recipe_pb2_grpc import RecipeServiceStub
from linewarden.gateway.channel import open_channel
from linewarden.gateway.recipes.depot import recipe_files
from linewarden.gateway.recipes.history import user_name
from linewarden.recipe.load import load_recipe

USER_KEY = "linewarden-user-bin"  # in a call's metadata


class RecipeAdmin:
    """An empty line means the whole plant. proto/linewarden/v1/recipe.proto explains each call.

    >>> with RecipeAdmin("127.0.0.1:50051") as admin:
    ...     admin.activate(admin.push("recipes/bottle"), line="filler-2")
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        timeout: float = 660,
        credentials: Credentials | None = None,
        user: str | None = None,
    ) -> None:
        """A server without tokens records changes as by `user`, by default this process's."""
        self._channel = open_channel(address, credentials)
        self._stub = RecipeServiceStub(self._channel)
        stated = USER_KEY, (user or user_name()).encode(errors="replace")
        self._options: dict[str, Any] = {"timeout": timeout, "metadata": (stated,)}

    def push(self, folder: str | os.PathLike[str]) -> str:
        """Returns the version. A recipe that is not whole raises `InputError`, unsent."""
        request = pb.PushRecipeRequest(files=recipe_files(load_recipe(folder)))
        return self._stub.PushRecipe(request, **self._options).version

    def prepare(self, version: str) -> None:
        self._stub.PrepareRecipe(pb.PrepareRecipeRequest(version=version), **self._options)

    def activate(self, version: str, line: str = "") -> None:
        request = pb.ActivateRecipeRequest(version=version, line=line)
        self._stub.ActivateRecipe(request, **self._options)

    def roll_back(self, line: str = "", name: str = "") -> None:
        self._stub.RollBackRecipe(pb.RollBackRecipeRequest(line=line, name=name), **self._options)

    def retire(self, name: str, line: str = "") -> None:
        self._stub.RetireRecipe(pb.RetireRecipeRequest(line=line, name=name), **self._options)

    def start_shadow(self, version: str, line: str = "") -> None:
        self._stub.StartShadow(pb.StartShadowRequest(version=version, line=line), **self._options)

    def stop_shadow(self, line: str = "", name: str = "") -> None:
        self._stub.StopShadow(pb.StopShadowRequest(line=line, name=name), **self._options)

    def promote(self, line: str = "", name: str = "") -> str:
        """Activate the one candidate that runs there, and return it. Else `InputError`."""
        named = [each for each in self.versions() if name in ("", each.name)]
        own_recipes = {each.name for each in named if line in each.active_for_lines}
        found = [each for each in named if line in each.candidate_for_lines] or [
            each for each in named if each.candidate_for_plant and each.name not in own_recipes
        ]
        if len(found) != 1:
            names = " and ".join(each.name for each in found)
            place = f"line {line!r}" if line else "the plant"
            lack = f"candidates for {names}: name one" if found else "no such candidate"
            raise InputError(f"{place} has {lack}")
        self.activate(found[0].version, line)
        return found[0].version

    def versions(self) -> list[pb.RecipeVersion]:
        return list(self._stub.ListVersions(pb.ListVersionsRequest(), **self._options).versions)

    def changes(self, line: str = "", limit: int = 0) -> list[pb.RecipeChange]:
        request = pb.ListChangesRequest(line=line, limit=limit)
        return list(self._stub.ListChanges(request, **self._options).changes)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
