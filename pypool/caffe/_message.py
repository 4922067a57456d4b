"""Look fields up in a parsed message."""

from __future__ import annotations

from ._text_format import Field, LineError

Message = list[Field]


def every(message: Message, *names: str) -> list[Field]:
    return [field for field in message if field.name in names]


def one(message: Message, name: str) -> Field | None:
    """The field `name`, or None without it. A second one is an error."""
    found = every(message, name)
    if len(found) > 1:
        raise LineError(
            found[1].line, f"{name} takes one value, and has one on line {found[0].line}"
        )
    return found[0] if found else None


def block(message: Message, name: str) -> Message:
    """The fields inside the block `name`, which are none if the block is absent."""
    field = one(message, name)
    return [] if field is None else field.message()
