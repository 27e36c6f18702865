"""CoNLL: a token a line with its tag in the last column, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sluice.connectors.formats.files import read_text_lines
from sluice.connectors.formats.rows import Row, Unused
from sluice.connectors.formats.tags import is_tag, tagged
from sluice.connectors.lines import input_name
from sluice.engine.schema.errors import MessageError, shown
from sluice.engine.schema.limits import MAX_CHARACTERS

_COMMENT = re.compile(r"#\s*(?P<key>[\w.-]+)\s*[=:]\s*(?P<value>.*)")
_KEYS = ("id", "sent_id", "text", "intent")
_SENTENCES_THAT_SHOW_THE_LAYOUT = 200


@dataclass
class _Sentence:
    line: int
    comments: dict[str, str] = field(default_factory=dict)
    rows: list[list[str]] = field(default_factory=list)


def read_conll(path: Path, unused: Unused) -> Iterator[Row]:
    name, sentences = input_name(path), _sentences(path)
    opening = list(islice(sentences, _SENTENCES_THAT_SHOW_THE_LAYOUT))
    numbered = _mostly([len(r) > 2 and r[0].isdecimal() for s in opening for r in s.rows])
    # The layout of xSID: number, token, intent, tag.
    has_intents = numbered and _mostly(
        [len(s.rows[0]) == 4 and len({tuple(r[2:-1]) for r in s.rows}) == 1 for s in opening]
    )
    for sentence in chain(opening, sentences):
        for key in sentence.comments:
            unused[f"the comment {shown(key)}"] = int(key not in _KEYS)
        if len(sentence.rows[0]) > 2 + numbered + has_intents:
            unused["the columns between the token and its tag"] = 1
        try:
            data = _example(sentence, numbered, has_intents)
        except MessageError as error:
            yield Row(f"{name}:{sentence.line}", error)
        else:
            yield Row(f"{name}:{sentence.line}", data)


def _mostly(findings: list[bool]) -> bool:
    """A few bad rows must not change how the rest are read."""
    return sum(findings) > 0.8 * len(findings)


def _sentences(path: Path) -> Iterator[_Sentence]:
    sentence, previous = None, 0
    for number, line in read_text_lines(path):
        columns = [column.strip() for column in line.split("\t")] if "\t" in line else line.split()
        comment = _COMMENT.fullmatch(line)
        if sentence and sentence.rows and (comment or number > previous + 1):
            yield sentence
            sentence = None
        sentence, previous = sentence or _Sentence(number), number
        if comment:
            sentence.comments[comment["key"].lower()] = comment["value"]
        elif columns[0] == "-DOCSTART-" or (line[0] == "#" and not is_tag(columns[-1])):
            sentence = sentence if sentence.comments or sentence.rows else None
        elif len(sentence.rows) <= MAX_CHARACTERS:  # It is past the limit by then, and refused.
            sentence.rows.append(columns)
    if sentence and sentence.rows:
        yield sentence


def _example(sentence: _Sentence, numbered: bool, has_intents: bool) -> dict[str, Any]:
    rows, comments = sentence.rows, sentence.comments
    for row in rows:
        if len(row) < 2 + numbered or not row[numbered]:
            fault = f"the line {shown(' '.join(row))} lacks its token or its tag; give both"
            raise MessageError("slots", fault)
    intent = comments.get("intent", rows[0][2] if has_intents and len(rows[0]) == 4 else None)
    example = tagged(
        [row[numbered] for row in rows], [row[-1] for row in rows], comments.get("text")
    )
    id = comments.get("id") or comments.get("sent_id")
    return example | {"id": id, "intent": None if intent in ("", "_") else intent}
