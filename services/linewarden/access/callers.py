"""Who is calling, and what they may do."""

from dataclasses import dataclass
from enum import StrEnum

PLANT = ""  # in place of a line: every line at once


class Role(StrEnum):
    """None implies another."""

    INSPECT = "inspect"
    READ = "read"
    ADMINISTER = "administer"


class Denied(Exception):
    """The message is fit to show to whoever was denied."""


class Unauthenticated(Denied):
    """The token is missing, wrong or revoked."""


class Forbidden(Denied):
    """The token is good, but not for this."""


@dataclass(frozen=True)
class Caller:
    name: str
    roles: frozenset[Role]
    lines: frozenset[str] | None  # None: all, those yet to come included

    def covers(self, line: str) -> bool:
        return self.lines is None or (line != PLANT and line in self.lines)

    def may(self, role: Role, line: str) -> bool:
        return role in self.roles and self.covers(line)

    def require(self, role: Role, line: str) -> None:
        self.require_any(frozenset([role]))
        self.require_line(line)

    def require_any(self, roles: frozenset[Role]) -> None:
        if self.roles.isdisjoint(roles):
            raise Forbidden(f"the token {self.name} lacks the role {' or '.join(sorted(roles))}")

    def require_line(self, line: str) -> None:
        if not self.covers(line):
            place = "the whole plant" if line == PLANT else f"line {line[:100]!r}"
            raise Forbidden(f"the token {self.name} is not for {place}")

    def includes(self, other: "Caller") -> bool:
        """Whether this one may do all that the other may."""
        lines = self.lines is None or (other.lines is not None and other.lines <= self.lines)
        return lines and other.roles <= self.roles


ANYONE = Caller("anonymous", frozenset(Role), None)
"""Every caller of a server that has no tokens, and so listens on loopback alone."""
