import pytest

from deploy.image import build


@pytest.fixture(scope="session")
def image():
    return build()
