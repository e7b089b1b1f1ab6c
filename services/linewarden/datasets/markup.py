"""XML and JSON files, refused before they are parsed if that would take far too much memory."""

import json
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from linewarden.contract.limits import MAX_LABEL_BYTES, MAX_LABEL_NODES
from linewarden.recipe.parse import read_text, require_shorter


def read_xml(file: Path) -> Element:
    """Its root. Entities, default attributes and namespaces multiply text, so none is expanded."""

    def refuse_doctype(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, and XML entities and defaults are refused")

    _require_modest(file, MAX_LABEL_BYTES[".xml"], b"<")
    parser, builder = expat.ParserCreate(), TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_doctype
    try:
        parser.Parse(file.read_bytes(), True)
    except expat.ExpatError as error:
        read_text(file, MAX_LABEL_BYTES[".xml"])  # says so, if it is in a Windows code page
        raise ValueError(f"it is damaged ({error})") from error
    return builder.close()


def read_json(file: Path) -> Any:
    _require_modest(file, MAX_LABEL_BYTES[".json"], b"[{")
    try:
        return json.loads(read_text(file, MAX_LABEL_BYTES[".json"]))
    except json.JSONDecodeError as error:
        raise ValueError(f"it is damaged ({error})") from error
    except RecursionError as error:
        raise ValueError("its values are nested too deeply") from error


def _require_modest(file: Path, limit_bytes: int, openers: bytes) -> None:
    require_shorter(file, limit_bytes)
    nodes = 0
    with file.open("rb") as stream:
        for chunk in iter(partial(stream.read, 2**20), b""):
            nodes += sum(map(chunk.count, openers))
            if nodes > MAX_LABEL_NODES:
                raise ValueError(f"it is past the limit of {MAX_LABEL_NODES:,} tags or lists")
