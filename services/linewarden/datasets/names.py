"""What a folder's name says about the photos in it. docs/data.md lists the same words."""

import re

TRAIN = ("train", "training")
VALIDATION = ("val", "valid", "validation")
TEST = ("test", "testing")
MASKS = ("ground_truth", "groundtruth", "ground-truth", "gt", "masks", "mask")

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
    r"|(jpeg)?images|imgs?|photos|pictures|frames|data"
)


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
