"""The day from which retention keeps the archive, so that what it removes is not missed."""

from datetime import date

from linewarden.archive.store import ObjectStore

_KEY = "retention/v1/kept-from"


def kept_from(store: ObjectStore) -> date:
    try:
        return date.fromisoformat(store.get(_KEY).decode().strip())
    except (FileNotFoundError, ValueError):
        return date.min


def keep_from(store: ObjectStore, day: date) -> None:
    """Say so before anything earlier is removed. A longer retention brings nothing back."""
    if day > kept_from(store):
        store.put(_KEY, f"{day}\n".encode())
