import pytest

from support.servers import running


@pytest.fixture
def folder(tmp_path):
    """The server's data folder."""
    return tmp_path / "data"


@pytest.fixture
def start(stack, folder):
    """Starts a server on these recipes, and returns its address."""
    return lambda *recipes, **options: stack.enter_context(running(recipes, folder, **options))


@pytest.fixture
def client(start, connect, recipe):
    return connect(start(recipe))
