"""Install Sluice from a wheel and from a git URL, away from the checkout, and run the main job."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
REQUEST = {"id": "check", "nbest": [{"text": "turn off the garage lights", "p": 0.9}]}


def run(folder: Path, *command: str | Path, stdin: str = "") -> str:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["NUMBA_CACHE_DIR"] = str(folder / "kernels")  # removed with the rest
    done = subprocess.run(
        command, cwd=folder, env=env, input=stdin, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def check(folder: Path, requirement: str) -> None:
    folder.mkdir()
    run(folder, sys.executable, "-m", "venv", "env")
    run(folder, folder / "env/bin/pip", "install", "--no-compile", requirement)
    sluice = folder / "env/bin/sluice"
    examples = (CHECKOUT / "examples/home.jsonl").read_text(encoding="utf-8")
    live = run(folder, sluice, "run", "-", "--state", "state", stdin=examples + json.dumps(REQUEST))
    run(folder, sluice, "export", "state", "model.sluice")
    exported = run(folder, sluice, "parse", "model.sluice", REQUEST["nbest"][0]["text"])
    for result in map(json.loads, (live, exported)):
        found = result["intents"][0]["name"], [slot["value"] for slot in result["slots"]]
        if found != ("lights_off", ["garage"]):
            raise SystemExit(f"{requirement} gave a wrong answer: {result}")
    print(f"{requirement} installs, learns, answers and exports")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        root = Path(name)
        run(root, sys.executable, "-m", "build", "--outdir", root, CHECKOUT)
        [wheel] = root.glob("*.whl")
        requirements = [str(wheel), f"git+{CHECKOUT.as_uri()}"]
        list(pool.map(check, [root / "wheel", root / "git"], requirements))


if __name__ == "__main__":
    main()
