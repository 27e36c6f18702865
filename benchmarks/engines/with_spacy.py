"""spaCy: a blank pipeline with the default `textcat` and `ner`, and no pretrained vectors."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import spacy
from spacy.training import Example

BATCH_SIZE = 16


def train(rows: list[dict[str, Any]], folder: Path) -> None:
    spacy.util.fix_random_seed(0)
    # The English tokeniser splits on spaces; the Chinese one cuts unspaced text into characters.
    spaced = sum(" " in row["text"] for row in rows) > len(rows) / 2
    nlp = spacy.blank("en" if spaced else "zh")
    intents = {row["intent"] for row in rows if "intent" in row}
    if intents:
        nlp.add_pipe("textcat")
    nlp.add_pipe("ner")
    examples = [_example(nlp, row, intents) for row in rows]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(4 if len(rows) > 5000 else 15):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, BATCH_SIZE):
            nlp.update(batch, sgd=optimizer, drop=0.1)
    nlp.to_disk(folder)


def load(folder: Path) -> Callable[[str], Any]:
    return spacy.load(folder)


def frame(doc: Any) -> tuple[str | None, list[Any]]:
    intent = max(doc.cats, key=doc.cats.get, default=None)
    return intent, [(span.label_, span.start_char, span.end_char) for span in doc.ents]


def _example(nlp: Any, row: dict[str, Any], intents: set[str]) -> Example:
    labelled = nlp.make_doc(row["text"])
    spans = [
        labelled.char_span(slot["start"], slot["end"], slot["slot"], alignment_mode="contract")
        for slot in row["slots"]
    ]
    labelled.ents = spacy.util.filter_spans(filter(None, spans))
    labelled.cats = {intent: float(intent == row["intent"]) for intent in sorted(intents)}
    return Example(nlp.make_doc(row["text"]), labelled)
