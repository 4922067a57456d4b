"""Parse protobuf's text format without a schema, keeping the line of every field.

``text_format.Parse`` either refuses every unknown field or none, and Caffe's forks call for
both in one file. So this is the grammar alone, over protobuf's tokenizer and value parsers.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

try:
    from google.protobuf import text_format
except ImportError as error:
    raise ImportError("read_layers needs the extra [caffe]: pip install protobuf") from error

DEEPEST_NESTING = 100  # protobuf's own limit
# Protobuf takes quadratic time over a run of backslashes, and Python over a run of digits.
LONGEST_VALUE = 1024

_CLOSERS = {"{": "}", "<": ">"}
_QUOTES = ('"', "'")
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_WORD = re.compile(r"[-+]?[.]?[A-Za-z0-9_]")
_ESCAPE = re.compile(r"""\\([abfnrtv\\'"?xuU]|[0-3]|[4-7](?![0-7]{2}))""")
# Protobuf's Python parsers also take Python's own numerals, such as 1_0, +1 and 0b1.
_INTEGER = re.compile(r"-?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)")
_REAL = re.compile(
    r"-?(((0|[1-9][0-9]*)([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?f?|inf|infinity|nan)", re.I | re.A
)

_Value = TypeVar("_Value")


class LineError(ValueError):
    def __init__(self, line: int, problem: str):
        super().__init__(f"line {line}: {problem}")


class Field(NamedTuple):
    """One field, or one entry of a list. A scalar stays text until someone asks for its value."""

    name: str
    line: int
    value: str | list[Field]

    def message(self) -> list[Field]:
        if isinstance(self.value, str):
            raise self._not_a("block in braces")
        return self.value

    def integer(self) -> int:
        return self._parsed("whole number", _integer)

    def real(self) -> float:
        return self._parsed("number", _real)

    def flag(self) -> bool:
        return self._parsed("flag, true or false", text_format.ParseBool)

    def string(self) -> str:
        return self._parsed("quoted UTF-8 string with valid escapes", _unquoted)

    def enum(self) -> str | int:
        return self._parsed("name without quotes, or a number", _name_or_number)

    def _parsed(self, kind: str, parse: Callable[[str], _Value]) -> _Value:
        if not isinstance(self.value, str):
            raise self._not_a(kind)
        if len(self.value) > LONGEST_VALUE:
            raise LineError(self.line, f"{self.name} is longer than {LONGEST_VALUE} characters")
        try:
            return parse(self.value)
        except (ValueError, text_format.ParseError):
            raise self._not_a(kind) from None

    def _not_a(self, kind: str) -> LineError:
        found = quoted(self.value) if isinstance(self.value, str) else "a block"
        return LineError(self.line, f"{self.name} must be a {kind}, not {found}")


def parse(text: str) -> list[Field]:
    return _Parser(text).fields(closer="", opened_on=0, depth=0)


def quoted(text: str) -> str:
    """A piece of the file, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:60] + "...")


def _integer(text: str) -> int:
    if not _INTEGER.fullmatch(text):
        raise ValueError(text)
    return text_format.ParseInteger(text, True, True)


def _real(text: str) -> float:
    if not _REAL.fullmatch(text):
        raise ValueError(text)
    return text_format.ParseFloat(text.lower())


def _unquoted(text: str) -> str:
    # Caffe refuses an unknown escape, where Python would warn and carry on.
    if "\\" in _ESCAPE.sub("", text):
        raise ValueError(text)
    # Protobuf leaves escapes to Python, which lacks this one.
    text = _ESCAPE.sub(lambda escape: "?" if escape[1] == "?" else escape[0], text)
    return text_format.Tokenizer([text]).ConsumeString()


def _name_or_number(text: str) -> str | int:
    return text if _NAME.fullmatch(text) else _integer(text)


def _is_closed(string: str) -> bool:
    """Whether a string token ends with its opening quote, and that quote is not escaped."""
    inside = string[1:-1]
    backslashes = len(inside) - len(inside.rstrip("\\"))
    return len(string) > 1 and string[-1] == string[0] and backslashes % 2 == 0


class _Parser:
    def __init__(self, text: str):
        self.line = 0
        self.tokens = text_format.Tokenizer(self._counted_lines(text))

    def _counted_lines(self, text: str) -> Iterator[str]:
        # The tokenizer reads no further than the line of its current token.
        for line in text.split("\n"):
            self.line += 1
            yield line

    def fields(self, closer: str, opened_on: int, depth: int) -> list[Field]:
        """Parse fields up to the token `closer`. At the top level that is "", the end."""
        fields: list[Field] = []
        while not self.tokens.TryConsume(closer):
            if self.tokens.AtEnd():
                raise LineError(opened_on, f"this block has no closing {closer!r}")
            fields += self._field(depth)
            if self.tokens.token in (",", ";"):
                self.tokens.NextToken()
        return fields

    def _field(self, depth: int) -> list[Field]:
        """Parse one field. A list in brackets gives one Field for each entry."""
        line = self.line
        name = self._name()
        has_colon = self.tokens.TryConsume(":")
        if not self.tokens.TryConsume("["):
            return [Field(name, line, self._value(name, has_colon, depth))]
        entries: list[Field] = []
        while not self.tokens.TryConsume("]"):
            if entries and not self.tokens.TryConsume(","):
                raise self._expected(f"',' or ']' in the list {quoted(name)}")
            entries.append(Field(name, self.line, self._value(name, has_colon, depth)))
        return entries

    def _name(self) -> str:
        if not self.tokens.TryConsume("["):
            return self._take(_NAME.fullmatch, "a field name")
        parts = [self._take(_NAME.fullmatch, "the name of an extension")]
        while not self.tokens.TryConsume("]"):
            parts.append(self._take((".", "/").__contains__, "']'"))
            parts.append(self._take(_WORD.match, "the name of an extension"))
        return f"[{''.join(parts)}]"

    def _value(self, name: str, has_colon: bool, depth: int) -> str | list[Field]:
        """Parse a block into its fields, or a scalar into its text."""
        line, closer = self.line, _CLOSERS.get(self.tokens.token)
        if closer is not None:
            if depth == DEEPEST_NESTING:
                raise LineError(line, f"blocks are nested more than {DEEPEST_NESTING} deep")
            self.tokens.NextToken()
            return self.fields(closer, line, depth + 1)
        if not has_colon:
            raise self._expected(f"':' or '{{' after {quoted(name)}")
        pieces = []
        while self.tokens.token.startswith(_QUOTES):
            pieces.append(self._take(_is_closed, "a closing quote on the same line"))
        if pieces:
            return " ".join(pieces)
        sign = "-" if self.tokens.TryConsume("-") else ""
        return sign + self._take(_WORD.match, f"a value for {quoted(name)}")

    def _take(self, fits: Callable[[str], object], expected: str) -> str:
        """Consume and return the next token if it `fits`, or else report what was `expected`."""
        token: str = self.tokens.token
        if not fits(token):
            raise self._expected(expected)
        self.tokens.NextToken()
        return token

    def _expected(self, expected: str) -> LineError:
        token = self.tokens.token
        found = quoted(token) if token else "the end of the file"
        hint = "" if token.isprintable() else " (a prototxt is text, saved as UTF-8)"
        return LineError(self.line, f"expected {expected}, but found {found}{hint}")
