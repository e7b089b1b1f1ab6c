from types import SimpleNamespace

import pytest

from linewarden.archive.store import FolderStore
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.shadow import candidate
from linewarden.plant.settings import open_bucket
from support.rollout import version_with
from support.servers import running
from support.stages import Stages
from support.waiting import eventually


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    return version_with(tmp_path_factory.mktemp("old"), top=5, side=5)


@pytest.fixture(scope="session")
def new(tmp_path_factory):
    """Laxer on top, and stricter on the side."""
    return version_with(tmp_path_factory.mktemp("new"), top=7, side=3.5)


@pytest.fixture(autouse=True)
def barely_nice(monkeypatch):
    """Or a candidate would starve behind the tests that run beside this one."""
    monkeypatch.setattr(candidate, "NICENESS", 1)


@pytest.fixture
def embedded(old, tmp_path, stack):
    address = stack.enter_context(running([old], tmp_path / "data"))
    admin = stack.enter_context(RecipeAdmin(address, user="Åsa"))
    store = FolderStore(tmp_path / "data" / "archive")
    eventually(lambda: store.keys("changes"))  # a start's last write
    return SimpleNamespace(address=address, admin=admin, store=store)


@pytest.fixture
def stages(real_settings, real_triton):
    stages = Stages(real_settings.model_copy(update={"triton_address": real_triton.url}))
    yield stages
    stages.close()


@pytest.fixture
def plant(old, stages):
    address = stages.serve(old, ok_sample=0)
    stages.start("archiver")
    with RecipeAdmin(address, user="Åsa") as admin:
        yield SimpleNamespace(address=address, admin=admin, store=open_bucket(stages.settings))


@pytest.fixture(params=["embedded", "plant"])
def site(request):
    """A server of either size that runs the old version, with its admin and its store."""
    return request.getfixturevalue(request.param)
