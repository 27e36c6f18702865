"""Results as a person reads them in a terminal."""

from rich.console import Console
from rich.text import Text

from sluice.connectors.cli.stderr import printable
from sluice.engine.schema.results import ITEM_THRESHOLD, Refusal, Result
from sluice.engine.streaming.protocols import Sink

_LEAST_SHOWN = 0.1  # Less likely values and items are in the JSON only.


class TerminalSink(Sink):
    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)

    def add(self, result: Result | Refusal, key: bytes | None) -> None:
        self._console.print(render(result))


def render(result: Result | Refusal) -> Text:
    """Built from plain pieces, so that users' text is never read as markup."""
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
            row("act", item.act, "magenta" if item.p >= ITEM_THRESHOLD else "dim", item.p, [])
    return text
