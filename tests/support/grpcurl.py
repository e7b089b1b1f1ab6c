"""grpcurl from conda-forge, fetched once into .tools/."""

import asyncio
from pathlib import Path

from rattler import VirtualPackage, install, solve

VERSION = "1.9.3"
PREFIX = Path(__file__).parents[2] / ".tools" / f"grpcurl-{VERSION}"


def fetch_grpcurl():
    program = PREFIX / "bin" / "grpcurl"
    if not program.exists():
        asyncio.run(_install())
    return program


async def _install():
    specs = [f"grpcurl =={VERSION}"]
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, PREFIX, show_progress=False)
