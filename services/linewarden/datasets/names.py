"""What a folder's name says about the photos in it. docs/data.md lists the same words."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Split: TypeAlias = Literal["train", "validation", "test"]

NO_GOOD_CLASS = "none"  # as the answer to --good
PASTED = "pasted"  # begins the name of a folder of defects that were pasted on good parts
MASKS = ("ground_truth", "groundtruth", "ground-truth", "gt", "masks", "mask")

_SPLITS: dict[Split, str] = {
    "train": "train(ing)?",
    "validation": "val(id(ation)?)?",
    "test": "test(ing|-dev)?",
}
_SPLIT_ENDING = r"[ _-]?(20\d\d|set|data|images|labels|annotations)?"
_IMAGE_FOLDER = re.compile(r"(jpeg|png)?images?|imgs?|photos|pictures|frames|data")
_LABEL_FOLDER = re.compile(r"labels?|annotations?|imagesets")
_PASTED = re.compile(rf"^{PASTED}([ _-]|$)", re.IGNORECASE)
_FILLER = re.compile(r"(image|img|photo|picture|part|sample)s?")
_GOOD = re.compile(
    r"good|ok|okay|normal|pass(ed)?|accept(ed)?|defectfree|non?defect(s|ive)?|gut|io"
    r"|良品|合格|正常"
)
_BAD = re.compile(
    r"bad|ng|nok|n(o|ot)(ok|good)|ko|nio|schlecht|abnormal|anomal(y|ies|ous)|broken|faulty|scrap"
    r"|(defect|fail|reject|damage|crack|scratch|chip+|dent|stain)(s|d|es|ed|ive)?|contamination"
    r"|rework|不良品?|不合格|异常|異常|缺陷"
)
_LOT = re.compile(
    r"(lot|batch|shift|run|day|week|session|line|part|unit|sn)([\W_].*|\d.*|[a-z])"
    r"|(?!class|type|label|categor|grade).*(\d{3}|\d\d[-_.]\d\d).*"
    rf"|{_IMAGE_FOLDER.pattern}"
)


@dataclass(frozen=True)
class Naming:
    """Which classes are good: as the user says, or else as a recipe or their names do."""

    good: str | None = None
    known: Mapping[str, bool] = field(default_factory=dict)  # by folded name: whether it is good

    def is_good(self, name: str) -> bool:
        if self.good:
            return fold(name) == fold(self.good)
        return self.known.get(fold(name), is_good(name))

    def is_bad(self, name: str) -> bool:
        named = is_bad(name) or fold(name) in self.known or is_pasted(name)
        return named and not self.is_good(name)


def fold(name: str) -> str:
    """One spelling for names that differ only by case, spacing or how an accent is stored."""
    return " ".join(composed(name).casefold().split())


def composed(name: str) -> str:
    """As a keyboard types it. macOS stores a file name's accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def split_of(name: str) -> Split | None:
    matching = (key for key in _SPLITS if re.fullmatch(_SPLITS[key] + _SPLIT_ENDING, fold(name)))
    return next(matching, None)


def holds_images(name: str) -> bool:
    return bool(_IMAGE_FOLDER.fullmatch(fold(name)))


def holds_labels(name: str) -> bool:
    return bool(_LABEL_FOLDER.fullmatch(fold(name)))


def is_pasted(name: str) -> bool:
    return bool(_PASTED.match(name))


def is_good(name: str) -> bool:
    return bool(_GOOD.fullmatch("".join(_words(name))))


def is_bad(name: str) -> bool:
    """NG, not_ok or broken_large, but not a longer title that merely holds such a word."""
    words = _words(name)
    candidates = ["".join(words), *(words if len(words) == 2 else [])]
    return not is_good(name) and any(_BAD.fullmatch(word) for word in candidates)


def is_lot(name: str) -> bool:
    """A lot, a date, a serial number or plain "images": it does not say what the photos show."""
    return bool(_LOT.fullmatch(name.casefold())) and not (is_good(name) or is_bad(name))


def _words(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+", name.casefold())
    return [word for word in words if not _FILLER.fullmatch(word)]
