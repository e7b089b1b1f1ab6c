"""Logs on standard error: a JSON object a line, or text where a person reads along."""

import json
import logging
import os
import queue
import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, datetime

from linewarden.contract.errors import InputError

subject: ContextVar[Mapping[str, object] | None] = ContextVar("subject", default=None)
"""Fields for every record of this task or thread: those of the part that it works on."""

_STDERR = 2
_MAX_WAITING = 2048  # records
_FLUSH_S = 1.0
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def start_logging(service: str) -> None:
    """Each record names the service, since Ray's replicas share one stream."""
    style = _choice("LOG_FORMAT", "text" if os.isatty(_STDERR) else "json", "json", "text")
    level = _choice("LOG_LEVEL", "info", "debug", "info", "warning", "error")
    handler = UnblockingHandler(_STDERR)
    handler.setFormatter({"json": JsonFormatter, "text": TextFormatter}[style](service))
    logging.getLogger().addHandler(handler)  # for the warnings of libraries
    ours = logging.getLogger("linewarden")
    ours.addHandler(handler)
    ours.setLevel(level.upper())
    ours.propagate = False  # Ray has handlers of its own at the root


def _choice(name: str, default: str, *choices: str) -> str:
    value = os.environ.get(f"LINEWARDEN_{name}", "").lower() or default
    if value not in choices:
        raise InputError(f"LINEWARDEN_{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


class _Formatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def fields(self, record: logging.LogRecord) -> dict[str, object]:
        return {**(subject.get() or {}), **getattr(record, "fields", {})}

    def exception(self, record: logging.LogRecord) -> str:
        return self.formatException(record.exc_info) if record.exc_info else ""


class JsonFormatter(_Formatter):
    """In ASCII, so that no character of a part's id ends a line or steers a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "pid": record.process,
            "logger": record.name,
            "message": record.getMessage(),
        } | self.fields(record)
        if exception := self.exception(record):
            entry["exception"] = exception
        return json.dumps(entry, default=str).replace("\x7f", r"\u007f")


class TextFormatter(_Formatter):
    """Control characters are spelt out, and only a record's first line starts at the margin."""

    def format(self, record: logging.LogRecord) -> str:
        head = f"{self.formatTime(record)} {record.levelname} {self._service}[{record.process}]"
        fields = (f"{name}={value!r}" for name, value in self.fields(record).items())
        first = " ".join([head, record.getMessage(), *fields])
        lines = first, *self.exception(record).splitlines()
        return "\n  ".join(_CONTROL.sub(lambda match: ascii(match[0])[1:-1], x) for x in lines)


class UnblockingHandler(logging.Handler):
    """Writes from a thread, and drops what finds no room: a full pipe must not cost a deadline."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor, self._dropped = descriptor, 0
        self._waiting: queue.Queue[str | threading.Event] = queue.Queue(_MAX_WAITING)
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if self._dropped:
                self._waiting.put_nowait(self.format(self._apology()))
                self._dropped = 0
            self._waiting.put_nowait(self.format(record))
        except queue.Full:
            self._dropped += 1
        except Exception:
            self.handleError(record)
        if record.levelno >= logging.CRITICAL:  # the process may be about to end
            self.flush()

    def flush(self) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(written := threading.Event())
            written.wait(_FLUSH_S)

    def _apology(self) -> logging.LogRecord:
        message = f"{self._dropped} records were dropped: standard error is read too slowly"
        return logging.LogRecord(__name__, logging.WARNING, __file__, 0, message, (), None)

    def _write(self) -> None:
        while True:
            entry = self._waiting.get()
            if isinstance(entry, threading.Event):
                entry.set()
                continue
            # Not through `sys.stderr`, whose lock a blocked thread would hold as Python exits.
            left = f"{entry}\n".encode()
            with suppress(OSError):
                while left:
                    left = left[os.write(self._descriptor, left) :]
