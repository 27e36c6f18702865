"""Install Sluice away from the checkout, and run its main jobs.

A git URL gets the newest dependencies. A wheel gets every extra, at the lowest stated versions.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
REQUEST = {"id": "check", "nbest": [{"text": "turn off the garage lights", "p": 0.9}]}


def environment(folder: Path) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return env | {"NUMBA_CACHE_DIR": str(folder / "kernels")}  # removed with the rest


def run(folder: Path, *command: str | Path, stdin: str = "") -> str:
    env = environment(folder)
    done = subprocess.run(
        command, cwd=folder, env=env, input=stdin, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def lowest_versions() -> list[str]:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    [named] = re.findall(r"\[(.*)\]", extras["all"][0])
    stated = project["dependencies"] + [each for name in named.split(",") for each in extras[name]]
    return ["{}=={}".format(*re.findall(r"(.+)>=([^,]+)", each)[0]) for each in stated]


def check(folder: Path, requirement: str, *pins: str) -> None:
    folder.mkdir()
    run(folder, sys.executable, "-m", "venv", "env")
    run(folder, folder / "env/bin/pip", "install", "--no-compile", requirement, *pins)
    sluice = folder / "env/bin/sluice"
    for command in ([], ["learn"], ["run"], ["serve"], ["eval"]):
        run(folder, sluice, *command, "--help")
    examples = (CHECKOUT / "examples/home.jsonl").read_text(encoding="utf-8")
    live = run(folder, sluice, "run", "-", "--state", "state", stdin=examples + json.dumps(REQUEST))
    run(folder, sluice, "export", "state", "model.sluice")
    exported = run(folder, sluice, "parse", "model.sluice", REQUEST["nbest"][0]["text"])
    for result in map(json.loads, (live, exported)):
        found = result["intents"][0]["name"], [slot["value"] for slot in result["slots"]]
        if found != ("lights_off", ["garage"]):
            raise SystemExit(f"{requirement} gave a wrong answer: {result}")
    print(f"{requirement} installs, learns, answers and exports")


def check_extras(folder: Path) -> None:
    sluice = folder / "env/bin/sluice"
    run(folder, sluice, "eval", CHECKOUT / "examples/rasa", "--folds", "2", "--plot", "curve.png")
    imports = "import sluice.connectors.kafka.topics, obstore.store, crc32c, lz4, snappy, zstandard"
    run(folder, folder / "env/bin/python", "-c", imports)
    command = [sluice, "serve", "--model", "model.sluice", "--port", "0"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(folder), stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stderr.readline().split()[-1]
            with urllib.request.urlopen(f"{address}/parse", json.dumps(REQUEST).encode()) as reply:
                if json.load(reply)["intent"]["name"] != "lights_off":
                    raise SystemExit("the server gave a wrong answer")
        finally:
            server.terminate()
    print("The lowest stated versions install together, and the extras run")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        root = Path(name)
        run(root, sys.executable, "-m", "build", "--outdir", root, CHECKOUT)
        [wheel] = root.glob("*.whl")
        newest = pool.submit(check, root / "git", f"git+{CHECKOUT.as_uri()}")
        check(root / "wheel", f"{wheel}[all]", *lowest_versions())
        check_extras(root / "wheel")
        newest.result()


if __name__ == "__main__":
    main()
