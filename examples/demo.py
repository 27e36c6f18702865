"""A tour of Sluice. Every answer is computed as it is printed: `python examples/demo.py FOLDER`."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console

from sluice.engine import Engine, Result
from sluice.engine.numeric import jit

EXAMPLES = Path(__file__).parent
BLOCK = 35  # examples behind each line of progress

console = Console(markup=False, highlight=False, soft_wrap=True)


def main(folder: Path) -> None:
    if not jit.is_cached():
        console.print("A first run compiles Sluice's kernels, which takes a minute or two.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as state, Engine(state) as engine:
        learn_from_a_stream(engine)
        correct(engine, find_mistakes(engine))
        teach_something_new(engine)
        answer(engine)
        export(engine, folder / "home.sluice")


def learn_from_a_stream(engine: Engine) -> None:
    examples = read("home.jsonl")
    heading(f"1. Learn from a stream of {len(examples)} model-written examples, such as")
    console.print(f"   {json.dumps(examples[0])}\n")
    console.print(
        "   Each is parsed before it is learnt. How many have intent and slots all right:"
    )
    for start in range(0, len(examples), BLOCK):
        block, right = examples[start : start + BLOCK], 0
        for example in block:
            right += is_right(engine.parse(example["text"]), example)
            engine.learn(example)
        engine.rebuild()
        bar = ("#" * right).ljust(len(block), ".").ljust(BLOCK)
        console.print(
            f"   {start + 1:3} to {start + len(block):3}  {bar} {right / len(block):4.0%}"
        )


def find_mistakes(engine: Engine) -> list[dict]:
    examples = read("home-test.jsonl")
    heading(f"2. Try {len(examples)} sentences that it has not seen")
    wrong = [row for row in examples if not is_right(engine.parse(row["text"]), row)]
    for example in [row for row in examples if row not in wrong][:3]:
        ask(engine, example["text"])
    console.print(f"\n   {len(examples) - len(wrong)} are right, and {len(wrong)} are wrong.")
    return wrong


def correct(engine: Engine, wrong: list[dict]) -> None:
    heading("3. Correct a mistake")
    if not wrong:
        console.print("   There was none to correct.")
        return
    ask(engine, wrong[0]["text"])
    console.print("   That is wrong. One message corrects it, with no retraining:")
    send(engine, {**wrong[0], "pin": True})
    ask(engine, wrong[0]["text"])


def teach_something_new(engine: Engine) -> None:
    heading("4. Teach it a new intent and slot, from one example")
    ask(engine, "please unlock the back door")
    door = {"slot": "door", "value": "back door"}
    send(engine, {"text": "unlock the back door", "intent": "unlock", "slots": [door]})
    ask(engine, "please unlock the back door")


def answer(engine: Engine) -> None:
    heading("5. Answer a speech recogniser's N-best list, and speech that is none of its business")
    heard = [("turn of the kitten lights", 0.4), ("turn off the kitchen lights", 0.35)]
    ask(engine, {"nbest": [{"text": text, "p": p} for text, p in heard]})
    ask(engine, "who wrote Middlemarch")
    replies = read("replies.jsonl")
    console.print(f"\n   A second engine learns dialogue acts, from {len(replies)} messages:")
    with Engine() as dialogue:
        for message in replies:
            dialogue.learn(message)
        ask(dialogue, {"text": "no I said the attic", "context": ['confirm(room="kitchen")']})


def export(engine: Engine, path: Path) -> None:
    heading("6. Export one file, and answer from it in another process")
    engine.rebuild()
    engine.export(path)
    console.print(f"   {path}: {path.stat().st_size / 1000:,.0f} kB")
    sluice = os.path.relpath(Path(sys.executable).with_name("sluice"))
    command = [sluice, "parse", str(path), "play some soul in the kitchen"]
    console.print(f"\n$ {shlex.join(command)}", style="bold")
    subprocess.run(command, check=True)
    data = os.path.relpath(EXAMPLES / "home.jsonl")
    console.print(f"\nNext, try that with your own words, or: {sluice} eval {data}")


def read(name: str) -> list[dict]:
    return [json.loads(line) for line in (EXAMPLES / name).read_bytes().splitlines()]


def is_right(result: Result, example: dict) -> bool:
    found = [{"slot": slot.slot, "start": slot.start, "end": slot.end} for slot in result.slots]
    intent = result.intent and result.intent.name
    return intent == example["intent"] and found == example["slots"]


def send(engine: Engine, message: dict) -> None:
    console.print(f"   + {json.dumps(message)}", style="yellow")
    engine.learn(message)


def ask(engine: Engine, request: str | dict) -> None:
    result = engine.parse(request)
    if result.acts:
        parts = [f"{item.act} {item.p:.2f}" for item in result.acts if item.p >= 0.5]
    else:
        parts = [
            f"{result.intent.name} {result.intent.p:.2f}" if result.intent else "no intent fits"
        ]
        parts += [f'{slot.slot}="{slot.value}" {slot.p:.2f}' for slot in result.slots]
    console.print(f"   > {request if isinstance(request, str) else json.dumps(request)}")
    console.print(f"     {'   '.join(parts)}", style="cyan")


def heading(text: str) -> None:
    if console.is_terminal:
        time.sleep(1.5)  # time to read the last step
    console.print(f"\n{text}", style="bold")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
