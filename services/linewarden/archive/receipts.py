"""For each part and review, an empty object elsewhere that says it was stored, and what it held.

    rejects/v1/line=LINE/date=2027-01-02/PART                    is vouched for by
    receipts/v1/line=LINE/date=2027-01-02/rejects/PART.CHECKSUM

A receipt is written last, so something without one may just be new. A receipt that is alone shows
a loss.
"""

from collections import defaultdict

from linewarden.archive.layout import RECEIPTS, Day, checksum
from linewarden.archive.store import ObjectStore


def leave_receipt(store: ObjectStore, key: str, data: bytes) -> None:
    kind, _, line, day, name = key.split("/", 4)
    store.put(f"{RECEIPTS}/{line}/{day}/{kind}/{name}.{checksum(data)}", b"")


def list_receipts(store: ObjectStore, day: Day, root: str) -> dict[str, set[str]]:
    """The checksums for each key under a root. An overruled part may have two."""
    folder, receipts = f"{day.folder(RECEIPTS)}/{root.partition('/')[0]}", defaultdict(set)
    for key in store.keys(folder):
        name, _, digest = key.removeprefix(folder).rpartition(".")
        if len(digest) == len(checksum(b"")):
            receipts[day.folder(root) + name].add(digest)
    return dict(receipts)
