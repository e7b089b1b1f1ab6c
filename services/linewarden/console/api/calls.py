"""What every call has in common: its caller, its question, its thread and its errors."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from linewarden.access.callers import Caller, Denied, Role, Unauthenticated
from linewarden.access.door import Door
from linewarden.console.follower import Follower
from linewarden.console.history import History
from linewarden.console.pictures import Pictures
from linewarden.console.sources import Recipes, Scope, Sources
from linewarden.contract.errors import InputError

Json: TypeAlias = dict[str, Any]

_MAX_WAITING = 256


class NotFound(Exception):
    """Also for what lies outside the caller's lines, which must look the same."""


@dataclass(frozen=True)
class Call:
    caller: Caller
    sources: Sources
    history: History
    recipes: Recipes
    follower: Follower
    pictures: Pictures

    def scope(self, line: str = "") -> Scope:
        """This line if the caller may see it, or with none given all that it may."""
        return lambda each: line in ("", each) and self.caller.covers(each)


class Question(BaseModel):
    """A call's path, query and body as one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Q = TypeVar("Q", bound=Question)


class Lane:
    """Bounds the threads, and so the CPU and memory, that one kind of work can take."""

    def __init__(self, threads: int) -> None:
        self._threads, self._waiting = asyncio.Semaphore(threads), 0

    async def run(self, request: Request, work: Callable[[], Response]) -> Response:
        if self._waiting >= _MAX_WAITING:
            return _error(503, "the console is busy")
        self._waiting += 1
        try:
            async with self._threads:
                if request.method == "GET" and await request.is_disconnected():
                    return _error(408, "the caller has left")
                return await run_in_threadpool(work)
        finally:
            self._waiting -= 1


def endpoint(
    door: Door,
    call_of: Callable[[Caller], Call],
    lane: Lane,
    question: type[Q],
    answer: Callable[[Call, Q], Json | Response],
) -> Callable[[Request], Awaitable[Response]]:
    """Every call needs the role `read`. Its answer keeps to the caller's lines."""

    def respond(call: Call, asked: Q) -> Response:
        answered = answer(call, asked)
        return answered if isinstance(answered, Response) else JSONResponse(answered)

    async def handle(request: Request) -> Response:
        try:
            caller = door.admit(request.headers.get("authorization"))
            caller.require_any(frozenset([Role.READ]))
            asked = question.model_validate(await _fields(request) | request.path_params)
            return await lane.run(request, lambda: respond(call_of(caller), asked))
        except Denied as denied:
            door.note(denied, request.client.host if request.client else "")
            return _error(401 if isinstance(denied, Unauthenticated) else 403, str(denied))
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()
            )
            return _error(400, "; ".join(faults))
        except InputError as error:
            return _error(400, str(error))
        except NotFound as error:
            return _error(404, str(error))
        except (OSError, sqlite3.Error) as error:
            return _error(503, f"storage cannot be reached: {error}")

    return handle


async def _fields(request: Request) -> Json:
    if request.method != "POST":
        return dict(request.query_params)
    # No form of another site can send this type.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise InputError("the body must be application/json")
    try:
        body = await request.json()
    except (ValueError, RecursionError) as error:
        raise InputError("the body is not JSON") from error
    if not isinstance(body, dict):
        raise InputError("the body is not a JSON object")
    return body


def _error(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason.encode(errors="replace").decode()}, status)
