from itertools import count

import pytest

from linewarden.access import door
from linewarden.access.security import Security
from linewarden.gateway import guard
from support.access import Authority
from support.servers import running


@pytest.fixture(autouse=True)
def quick_refresh(monkeypatch):
    monkeypatch.setattr(door, "REFRESH_S", 0.05)
    monkeypatch.setattr(guard, "REFRESH_S", 0.05)


@pytest.fixture
def tokens(tmp_path):
    return tmp_path / "tokens.yaml"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


@pytest.fixture
def start(stack, tmp_path):
    """Starts a server with these fields of `Security`, and returns its address."""
    numbers = count()

    def start(recipe, max_connection_s=None, **security):
        folder = tmp_path / f"data-{next(numbers)}"
        options = {"security": Security(**security), "max_connection_s": max_connection_s}
        return stack.enter_context(running([recipe], folder, **options))

    return start
