"""Starts a server by its command, runs client.py, loads the console, and then sends Ctrl-C."""

import re
import shlex
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from urllib.parse import urljoin

CONSOLE = "http://127.0.0.1:8050/"


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=60) as page:
        return page.read().decode(errors="replace")


def console_page():
    for _ in range(120):
        with suppress(OSError):
            return get(CONSOLE)
        time.sleep(0.5)
    return get(CONSOLE)


with subprocess.Popen(shlex.split(sys.argv[1]), stdout=subprocess.PIPE, text=True) as server:
    try:
        assert server.stdout.readline() == "listening on 127.0.0.1:50051\n"
        subprocess.run(["python", "client.py"], check=True)
        files = re.findall(r'(?:src|href)="([^"#:]+)"', console_page())
        assert files
        assert all(get(urljoin(CONSOLE, file)) for file in files)
    finally:
        server.send_signal(signal.SIGINT)
sys.exit(server.returncode)
