"""Fixtures for whoever calls a gateway: toy recipes, clients and streams."""

import queue
from contextlib import ExitStack

import pytest

from linewarden.gateway.client import Client
from support.toy import toy_recipe


@pytest.fixture(scope="session")
def recipe(tmp_path_factory):
    return toy_recipe(tmp_path_factory.mktemp("recipe"), deadline_ms=30_000)


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """A recipe with two views."""
    folder = tmp_path_factory.mktemp("pair")
    return toy_recipe(folder, name="pair", views=("top", "side"), deadline_ms=30_000)


@pytest.fixture(scope="session")
def hurried(tmp_path_factory):
    """Two views, and a deadline short enough to wait for."""
    folder = tmp_path_factory.mktemp("hurried")
    return toy_recipe(folder, name="hurried", views=("top", "side"), deadline_ms=2000)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(stack):
    return lambda address, **options: stack.enter_context(Client(address, **options))


class Stream:
    """A stream of views, driven one message at a time."""

    def __init__(self, client):
        self._client, self._requests = client, queue.SimpleQueue()
        self.answers = client.inspect_views(iter(self._requests.get, None))

    def send(self, *arguments, **options):
        self._requests.put(self._client.view(*arguments, **options))

    def flush(self):
        """Return once the server has read all that was sent: a bad request is refused in turn."""
        self.send("", b"", "")
        assert self.receive().refusal.reason == "part_id is required"

    def receive(self):
        return next(self.answers)

    def finish(self):
        self._requests.put(None)
        return list(self.answers)

    def abandon(self):
        self.answers.cancel()
        self._requests.put(None)


@pytest.fixture
def open_stream(stack):
    def open_stream(client):
        stream = Stream(client)
        stack.callback(stream.abandon)
        return stream

    return open_stream
