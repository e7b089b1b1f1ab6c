"""Verdicts as text, and what their tags mean."""

import json
import re

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from linewarden.contract.v1.verdict_pb2 import Outcome, Verdict

CHALLENGE_TAG = "challenge"
_DENIALS = frozenset({"", "0", "false", "no", "off"})  # an MES may send the tag with every part


def is_challenge(verdict: Verdict) -> bool:
    """Whether this is a known bad part, sent to prove that the line still rejects it."""
    return verdict.tags.get(CHALLENGE_TAG, "").strip().lower() not in _DENIALS


def outcome_name(outcome: Outcome.ValueType) -> str:
    """OK, NOT_OK or NOT_DECIDABLE."""
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


def to_json(message: Message) -> str:
    """One line in protobuf's JSON mapping, with the proto's field names and its zeros spelt out."""
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    text = json.dumps(fields, ensure_ascii=False)
    # JSON allows these as they are, but they end a line for some readers, or steer a terminal.
    return re.sub("[\x7f-\x9f\u2028\u2029]", lambda match: json.dumps(match[0])[1:-1], text)
