"""The tokens file, and the command that keeps it."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.access.callers import Caller, Role, Unauthenticated
from linewarden.access.door import Door
from linewarden.access.security import Security
from linewarden.access.tokens import digest, parse_tokens, read_tokens, revoke_token
from linewarden.contract.errors import InputError
from support.access import grant
from support.in_process import run_here
from support.waiting import eventually

SECRET = "0123456789abcdefghijklmn"
GOOD = f"""\
format: 1
tokens:
  - name: mes
    secret: {SECRET}
    roles: [inspect]
    lines: [007, no, all, 灌装]
"""
MES = Caller("mes", frozenset([Role.INSPECT]), frozenset(["007", "no", "all", "灌装"]))
ENTRY = GOOD.partition("tokens:\n")[2]


def command(*arguments):
    return run_here("tokens", *arguments).stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_are_taken_as_written(tokens, encoding):
    tokens.write_text(GOOD, encoding, newline="\r\n")

    assert Door(Security(tokens)).admit(f"bearer {SECRET}") == MES


def test_a_template_may_write_json_with_hashes(tokens):
    token = {"name": "ops", "roles": ["read"], "lines": "all", "sha256": digest(SECRET).upper()}
    tokens.write_text(json.dumps({"format": 1, "tokens": [token]}))

    assert Door(Security(tokens)).identify(SECRET) == Caller("ops", frozenset([Role.READ]), None)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "format: 1"),
        (GOOD.replace("format: 1", "format: 2"), "format"),
        (GOOD.replace("lines", "line"), "lines: Field required"),
        (GOOD.replace("[007, no, all, 灌装]", "[]"), "a list of lines"),
        (GOOD.replace("[007, no, all, 灌装]", ""), "a list of lines"),
        (GOOD.replace("007", "''"), "lines"),
        (GOOD.replace("inspect", "admin"), "roles"),
        (GOOD.replace(SECRET, "short"), "at least 24"),
        (GOOD.replace(f"secret: {SECRET}", f"sha256: {digest('')}"), "empty secret"),
        (GOOD.replace(f"secret: {SECRET}", "note: none"), "either sha256 or secret"),
        (GOOD.replace(SECRET, f"{SECRET}: ["), "near line 4"),
        (GOOD + r'    note: "\UFFFFFFFF"', "not valid YAML"),
        (GOOD + "    lines: all\n", "repeats a key"),
        (GOOD + ENTRY.replace("mes", "other"), "same secret"),
        (GOOD + ENTRY.replace(SECRET, SECRET[::-1]), "same name"),
    ],
)
def test_a_broken_file_stops_the_start_and_shows_no_secret(tokens, text, reason):
    tokens.write_text(text)

    with pytest.raises(InputError, match=reason) as caught:
        Door(Security(tokens))
    assert SECRET not in str(caught.value)


@given(st.integers(0, len(GOOD)), st.integers(0, len(GOOD)), st.binary(max_size=3))
def test_damage_never_gives_a_token_more_roles_or_every_line(start, end, junk):
    good = GOOD.encode()
    try:
        tokens = parse_tokens(Path("tokens"), good[:start] + junk + good[max(start, end) :])
    except InputError:
        return
    assert all(t.caller.roles == MES.roles and t.caller.lines is not None for t in tokens)


def test_a_file_that_breaks_later_changes_nothing_until_it_is_mended(tokens):
    revoked, kept = grant(tokens, "revoked", "read"), grant(tokens, "kept", "read")
    revoke_token(tokens, "revoked")
    with Door(Security(tokens)) as door:
        for damage, fault in (lambda: tokens.write_text(""), "format"), (tokens.unlink, "be read"):
            damage()
            eventually(lambda fault=fault: fault in "".join(door.faults()))

            assert door.identify(kept).name == "kept"
            for secret in revoked, "":
                with pytest.raises(Unauthenticated):
                    door.identify(secret)

        tokens.write_text("format: 1\ntokens: []\n")
        eventually(lambda: not door.faults())
        with pytest.raises(Unauthenticated):
            door.identify(kept)


def test_edits_at_the_same_time_are_all_kept(tokens):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: grant(tokens, f"t{number}", "read"), range(12)))

    assert len(read_tokens(tokens)) == 12


def test_the_command_makes_lists_and_revokes(tokens, monkeypatch):
    monkeypatch.setenv("LINEWARDEN_TOKENS", str(tokens))
    secret = command("add", "mes", "--role", "inspect", "--line", "007", "--line", "all").strip()
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o600
    tokens.chmod(0o640)
    command("add", "ops", "--role", "read", "--all-lines", "--note", "[b]night shift")

    assert Door(Security(tokens)).identify(secret).lines == {"007", "all"}
    assert secret not in tokens.read_text()
    assert "[b]night shift" in command("list")
    command("revoke", "mes")
    listed = {"name": "ops", "roles": ["read"], "lines": "all", "note": "[b]night shift"}
    assert json.loads(command("list", "--json")) == listed
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o640
    for arguments, reason in [
        (("revoke", "mes"), "no token mes"),
        (("add", "ops", "--role", "read", "--all-lines"), "already"),
        (("add", "new", "--role", "read"), "either --line"),
        (("add", "a b", "--role", "read", "--all-lines"), "name"),
    ]:
        with pytest.raises(InputError, match=reason):
            command(*arguments)


def test_an_init_step_may_run_again(tokens, tmp_path):
    out = tmp_path / "secret"
    step = "add", "ops", "--tokens", tokens, "--role", "read", "--all-lines", "--secret-file", out

    assert command(*step, "--if-missing") == ""
    secret = out.read_text()
    assert command(*step, "--if-missing") == ""

    assert out.read_text() == secret
    assert Door(Security(tokens)).identify(secret).name == "ops"
