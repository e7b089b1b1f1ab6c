import pytest

from linewarden.inspector import Inspector
from support.servers import Gate
from support.stages import Stages


@pytest.fixture
def stages(real_settings, real_triton):
    settings = real_settings.model_copy(update={"triton_address": real_triton.url, "ok_sample": 0})
    stages = Stages(settings)
    yield stages
    stages.close()


@pytest.fixture
def gate(monkeypatch):
    """Every worker in this process passes it for each view."""
    gate = Gate()
    monkeypatch.setattr(Inspector, "examine", gate.before(Inspector.examine))
    return gate
