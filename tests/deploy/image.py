"""Runs the Dockerfile's steps in an empty root under build/image, as far as they have changed.

`python -m deploy.image` does it ahead of time, and fetches every program that these tests need.
After that, only a change to the dependencies needs the network.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
from functools import partial
from pathlib import Path
from string import Template

from deploy.sandbox import BASE_PATH, Image, base_system
from deploy.tools import PACKAGES, ROOT, output, program

FOLDER = ROOT / "build" / "image"

_HOW_TO_DOWNLOAD = re.compile(r"PIP_.*|SSL_CERT_.*|.*_CA_BUNDLE|.*_proxy", re.IGNORECASE)


def stages():
    """Each stage's instructions, with those of the stage that it is made from before them."""
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    found = {}
    for line in filter(None, text.splitlines()):
        word, _, rest = line.partition(" ")
        if word == "FROM":
            parent, _, name = rest.partition(" AS ")
            steps = found[name] = list(found.get(parent, []))
        else:
            steps.append((word, rest))
    return found


def build():
    """The last stage, which `docker build` makes unless it is told another."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return _build(list(stages())[-1])[0]


def _build(stage):
    """The image, and a digest of all that went into it."""
    root, record = FOLDER / stage, FOLDER / f"{stage}.done"
    done, digests = record.read_text().split() if record.exists() else [], [stage]
    environment, workdir, due = {"PATH": BASE_PATH}, "/", []
    for word, rest in stages()[stage]:
        content = ""
        if word == "ENV":
            pairs = (pair.split("=", 1) for pair in shlex.split(rest))
            environment = environment | {k: Template(v).substitute(environment) for k, v in pairs}
        elif word == "WORKDIR":
            workdir = rest
        elif word == "COPY":
            content = _copy(rest, root, workdir, due)
        elif word != "RUN":
            assert word in ("CMD", "USER"), f"{word} is not understood here"
        digests.append(hashlib.sha256(f"{digests[-1]}{word}{rest}{content}".encode()).hexdigest())
        if word == "RUN":
            due.append(partial(_run, Image(root, environment, workdir), rest))
        if word == "RUN" or "--from=" in rest:
            if digests[-1] not in done:
                if not set(digests) & set(done):
                    shutil.rmtree(root, ignore_errors=True)
                done = [digest for digest in digests if digest in done]
                record.write_text("\n".join(done))
                for step in due:
                    step()
                done.append(digests[-1])
                record.write_text("\n".join(done))
            due.clear()
    return Image(root, environment, workdir), digests[-1]


def _copy(arguments, root, workdir, due):
    """Adds the copying to what is due, and returns a digest of what it copies."""
    *sources, target = arguments.split()
    to = root / Path(workdir, target).relative_to("/")
    if sources[0].startswith("--from="):
        other, digest = _build(sources[0].removeprefix("--from="))
        due.append(partial(_replace, to, "-al", other.root / sources[1].lstrip("/")))
        return digest
    for source in sources:
        place = to / source if target.endswith("/") else to
        due.append(partial(_replace, place, "-a", ROOT / source))
    files = sorted(f for s in sources for f in (ROOT / s, *(ROOT / s).rglob("*")) if f.is_file())
    kept = (file for file in files if "__pycache__" not in file.parts)
    return "".join(f"{file}{hashlib.sha256(file.read_bytes()).hexdigest()}" for file in kept)


def _replace(target, how, source):
    output("rm", "-rf", target)
    target.parent.mkdir(parents=True, exist_ok=True)
    output("cp", how, source, target)


def _run(image, script):
    """With nothing of this machine's but its base system, and how it reaches package registries."""
    for made in ("base", "tmp"):
        shutil.rmtree(image.root / made, ignore_errors=True)
    (image.root / image.workdir.lstrip("/")).mkdir(parents=True, exist_ok=True)
    mounts = "--bind", image.root, "/", *base_system(), "--ro-bind", "/etc", "/etc"
    resolver = "--ro-bind-try", *["/run/systemd/resolve"] * 2
    downloading = {k: v for k, v in os.environ.items() if _HOW_TO_DOWNLOAD.fullmatch(k)}
    output(
        *(program("bwrap"), *mounts, *resolver, "--dir", "/tmp", "--chdir", image.workdir),
        *("sh", "-c", script),
        env={"HOME": "/tmp"} | downloading | image.environment,
    )


if __name__ == "__main__":
    for name in PACKAGES:
        program(name)
    print(f"The image's files are in {build().root}")
