"""Parses JSON a value at a time, so that a long array need not fit in memory."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from crowdspark.errors import InputError
from crowdspark.inputs.limits import MAX_JSON_DEPTH, MAX_JSON_RECORD_BYTES
from crowdspark.inputs.readers.encoding import LENIENT, UTF8

GAP = r"(?:[\s\ufeff\x1a\x1e\0]++|(?://|#)[^\n]*+\n|```\w*+(?=\s))*+"
"""What may lie between values: spaces, lines of comment, and the fences of Markdown."""

_GAP = re.compile(GAP)
_LONGEST_TOKEN = 64
_DECODER = json.JSONDecoder(strict=False)


class JsonStream:
    """A cursor over UTF-8 pieces. `first_line` is None where the line is not known."""

    def __init__(self, pieces: Iterator[bytes], name: str, first_line: int | None = 1) -> None:
        self._pieces = chain(codecs.iterdecode(pieces, UTF8, LENIENT), "\n")
        self._name = name
        self._line = first_line
        self._text = ""
        self._at = 0

    def values(self, open_arrays: bool) -> Iterator[Any]:
        """The values at the top level. With `open_arrays`, an array there gives its elements."""
        while first := self._peek():
            if first == "[" and open_arrays:
                yield from self._elements()
            else:
                yield self._value()

    def _elements(self) -> Iterator[Any]:
        self._at += 1
        while self._peek() != "]":
            yield self._value()
            if self._peek() not in (",", "]"):
                raise self._invalid("Expecting ',' or ']'", self._at)
            self._at += self._peek() == ","
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            gap = _GAP.match(self._text, self._at)
            self._at = gap.end() if gap else self._at
            first = self._text[self._at : self._at + 1]
            if first not in "/#`" or not self._read_more():
                return first

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.pos > len(self._text) - _LONGEST_TOKEN or "Unterm" in error.msg
                if not (may_go_on and self._read_more()):
                    raise self._invalid(error.msg, error.pos) from None
            except RecursionError:
                raise _too_deep(self._name) from None
            except ValueError:
                raise self._invalid("A number has too many digits", self._at) from None
            else:
                is_open_ended = end > len(self._text) - _LONGEST_TOKEN
                if not (is_open_ended and isinstance(value, int | float) and self._read_more()):
                    break
        if end - self._at > 2 * MAX_JSON_DEPTH and _is_too_deep(value):
            raise _too_deep(self._name)
        self._at = end
        return value

    def _read_more(self) -> bool:
        """At least double what is held, so that a long value is parsed only a few times."""
        held = len(self._text) - self._at
        if held > MAX_JSON_RECORD_BYTES:
            raise too_large(self._name)
        more, n_more = [], 0
        while n_more <= held and (piece := next(self._pieces, "")):
            more.append(piece)
            n_more += len(piece)
        if more:
            self._line = self._line and self._line + self._text.count("\n", 0, self._at)
            self._text, self._at = "".join([self._text[self._at :], *more]), 0
        return bool(more)

    def _invalid(self, problem: str, at: int) -> InputError:
        line = self._line and self._line + self._text.count("\n", 0, at)
        place = f" at line {line:,}" if line else ""
        if "Unterm" in problem or not self._text[at:].strip():
            return InputError(
                f"{self._name} is cut off: its JSON breaks off{place}.", "Copy or export it again."
            )
        return InputError(
            f"{self._name} is not valid JSON{place}, near {self._text[at : at + 30]!r}: {problem}.",
            "Correct it, or export it again.",
        )


def too_large(name: str) -> InputError:
    """The refusal of a record past the size limit."""
    return InputError(
        f"{name} has a JSON record over the limit of {MAX_JSON_RECORD_BYTES >> 20} MB.",
        "Save it as an array of records, or as JSON Lines.",
    )


def _too_deep(name: str) -> InputError:
    return InputError(
        f"{name} nests its JSON deeper than the limit of {MAX_JSON_DEPTH} levels.",
        "Check that it is the right file.",
    )


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return False
    return True
