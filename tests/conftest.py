import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["support.browser", "support.callers", "support.real"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "LINEWARDEN_DATA" not in os.environ:
        pytest.skip("set LINEWARDEN_DATA to the folder of public data sets")
    return Path(os.environ["LINEWARDEN_DATA"])


@pytest.fixture(autouse=True)
def whole_log(caplog):
    """Quietening NNCF, as training does, also quietens the handler that pytest has lent to it."""
    caplog.handler.setLevel(logging.NOTSET)
