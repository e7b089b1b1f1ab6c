"""Verdicts as text."""

import json

from google.protobuf.json_format import MessageToDict

from linewarden.contract.v1.verdict_pb2 import Outcome, Verdict


def outcome_name(outcome: Outcome.ValueType) -> str:
    """OK, NOT_OK or NOT_DECIDABLE."""
    return Outcome.Name(outcome).removeprefix("OUTCOME_")


def to_json(verdict: Verdict) -> str:
    """One line in protobuf's JSON mapping, with the proto's field names and its zeros spelt out."""
    fields = MessageToDict(
        verdict, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    return json.dumps(fields, ensure_ascii=False)
