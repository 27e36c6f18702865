"""Rasa's light pipeline: counts of words and characters, logistic regression and a CRF."""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rasa.core.agent import Agent
from rasa.model_training import train_nlu

CONFIG = {
    "recipe": "default.v1",
    "assistant_id": "benchmark",
    "language": "en",
    "pipeline": [
        {"name": "WhitespaceTokenizer"},
        {"name": "CountVectorsFeaturizer"},
        {"name": "CountVectorsFeaturizer", "analyzer": "char_wb", "min_ngram": 1, "max_ngram": 4},
        {"name": "LogisticRegressionClassifier"},
        {"name": "CRFEntityExtractor"},
    ],
}


def train(rows: list[dict[str, Any]], folder: Path) -> None:
    examples = [
        {
            "text": row["text"],
            "intent": row["intent"],
            "entities": [{**slot, "entity": slot["slot"]} for slot in row["slots"]],
        }
        for row in rows
    ]
    config, data = folder / "config.yml", folder / "nlu.json"
    config.write_text(json.dumps(CONFIG))
    data.write_text(json.dumps({"rasa_nlu_data": {"common_examples": examples}}))
    train_nlu(str(config), str(data), str(folder), fixed_model_name="model")


def load(folder: Path) -> Callable[[str], Any]:
    agent = Agent.load(folder / "model.tar.gz")
    loop = asyncio.new_event_loop()
    return lambda text: loop.run_until_complete(agent.parse_message(text))


def frame(answer: Any) -> tuple[str | None, list[Any]]:
    spans = [(entity["entity"], entity["start"], entity["end"]) for entity in answer["entities"]]
    return answer["intent"]["name"], spans
