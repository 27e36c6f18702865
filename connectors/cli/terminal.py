"""Results as a person reads them in a terminal."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.text import Text

    from sluice.engine.schema.results import Refusal, Result

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LEAST_SHOWN = 0.1  # Less likely readings are in the JSON only.


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


class TerminalSink:
    def __init__(self) -> None:
        from rich.console import Console

        self._console = Console(soft_wrap=True)

    def add(self, result: "Result | Refusal", key: bytes | None) -> None:
        self._console.print(render(result))

    def flush(self) -> None:
        """Each result is printed as it comes."""

    def close(self) -> None:
        """The terminal stays open."""


def render(result: "Result | Refusal") -> "Text":
    """Built from plain pieces, so that users' text is never read as markup."""
    from rich.text import Text

    from sluice.engine.schema.results import Refusal

    text = Text()

    def put(words: str, style: str = "") -> None:
        text.append(printable(words), style)

    def row(
        name: str, words: str, style: str, p: float | None, others: list[tuple[str, float]]
    ) -> None:
        put(f"\n  {name:7}", "dim")
        put(words, style)
        put("" if p is None else f"  {p:.2f}")
        put("".join(f"  or {other} {q:.2f}" for other, q in others if q >= _LEAST_SHOWN), "dim")

    if result.id is not None:
        put(f"{result.id}  ", "dim")
    if isinstance(result, Refusal):
        put(f"rejected: {result.error.field}: {result.error.message}", "red")
        return text
    end = 0
    for slot in sorted(result.slots, key=lambda slot: slot.start):
        put(result.text[end : slot.start], "bold")
        put(result.text[max(end, slot.start) : slot.end], "bold underline cyan")
        end = max(end, slot.end)
    put(result.text[end:], "bold")
    guesses = [(guess.name, guess.p) for guess in result.intents if guess != result.intent]
    if result.intent is not None:
        row("intent", result.intent.name, "green", result.intent.p, guesses)
    elif result.intents or not (result.slots or result.acts):
        row("intent", "none", "yellow", None, guesses)
    for slot in result.slots:
        others = [(other.value or "nothing", other.p) for other in slot.alternatives]
        row("slot", f"{slot.slot} = {slot.value}", "cyan", slot.p, others)
    for item in result.acts:
        if item.p >= _LEAST_SHOWN:
            row("act", item.act, "magenta" if item.p >= 0.5 else "dim", item.p, [])
    return text
