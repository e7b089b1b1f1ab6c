"""`python -m linewarden.plant.servers` fetches every server, so that `up` needs no network."""

import logging
import sys

from linewarden.contract.errors import InputError
from linewarden.plant.servers.fetch import fetch_all, tools_folder

logging.basicConfig(level=logging.INFO, format="%(message)s")
try:
    fetch_all()
except InputError as error:
    sys.exit(str(error))
print(f"Redis, MinIO and Triton are in {tools_folder()}")
