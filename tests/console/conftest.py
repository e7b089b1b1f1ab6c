"""A real `serve` with its console, and calls to that console."""

from dataclasses import dataclass

import httpx
import pytest

from linewarden.console import follower
from linewarden.gateway.client import Client
from support.servers import PATIENCE_S, running
from support.waiting import eventually


@dataclass
class Served:
    address: str
    url: str
    http: httpx.Client

    def get(self, path, **query):
        return self.http.get(f"/api/{path}", params=query).raise_for_status().json()

    def caught_up(self, parts):
        """Every part's card by its id, once the console has so many."""
        eventually(lambda: self.get("parts")["counts"]["all"] == parts)
        return {card["part_id"]: card for card in self.get("parts", show="all")["parts"]}


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(follower, "POLL_S", 0.05)
    monkeypatch.setattr(follower, "_RETRY_S", 0.05)


@pytest.fixture
def serve(stack, tmp_path):
    def serve(*recipes, token=None, within=stack, **options):
        urls = []
        options = {"ok_sample": 0, "console": "127.0.0.1:0", "on_console": urls.append} | options
        address = within.enter_context(running(recipes, tmp_path / "data", **options))
        headers = {"authorization": f"Bearer {token}"} if token else {}
        http = httpx.Client(
            base_url=urls[0], headers=headers, timeout=PATIENCE_S, trust_env=False, verify=False
        )
        return Served(address, urls[0], within.enter_context(http))

    return serve


@pytest.fixture
def send():
    """Sends a frame for each part id, and returns the verdicts."""

    def send(served, line, frames, credentials=None, **options):
        with Client(served.address, line=line, credentials=credentials) as client:
            return [client.inspect(frame, name, **options) for name, frame in frames.items()]

    return send
