"""DuckDB with its own S3 client, from conda-forge, so that it downloads no extension."""

import json
import subprocess

from linewarden.plant.servers.fetch import fetch_package

VERSION = "1.5.1"


def fetch_duckdb():
    shell = fetch_package("duckdb-cli", VERSION) / "duckdb"
    prefix = fetch_package("duckdb-extension-httpfs", VERSION).parent
    return shell, next(prefix.rglob("httpfs.duckdb_extension"))


def run_sql(sql, home):
    """The rows of the last statement. The extension is conda-forge's build, so it is not signed."""
    shell, httpfs = fetch_duckdb()
    start = f"SET autoinstall_known_extensions = false; SET threads = 1; LOAD '{httpfs}';"
    command = [shell, "-unsigned", "-jsonlines", "-bail", "-c", start + sql]
    done = subprocess.run(command, env={"HOME": str(home)}, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    rows = map(json.loads, done.stdout.splitlines())
    return [tuple(row.values()) for row in rows if "Success" not in row]
