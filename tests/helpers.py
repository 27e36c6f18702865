"""A learner that takes marked-up text, and a small model-written home assistant to teach it."""

import itertools
import random
import re

from sluice.engine.schema.validation import read_message, read_request
from sluice.engine.training.batch import fit
from sluice.engine.training.online import Learner

_SPAN = re.compile(r"\[([^\]]+)\]\(([^):]+)(?::([^)]+))?\)")


def marked(markup, intent=None, **keys):
    """`to [NYC](city:New York)` as a message."""
    text, slots, at = "", [], 0
    for match in _SPAN.finditer(markup):
        text += markup[at : match.start()]
        end = len(text) + len(match[1])
        slots.append({"slot": match[2], "start": len(text), "end": end, "value": match[3]})
        text, at = text + match[1], match.end()
    return {"text": text + markup[at:], "intent": intent, "slots": slots, **keys}


class Pupil:
    def __init__(self, *messages):
        self.learner, self.changes = Learner(), []
        self.learn(*messages)

    def learn(self, *messages):
        for message in messages:
            self.changes.append(read_message(message))
            self.learner.apply(self.changes[-1], len(self.changes))
        return self

    def rebuild(self):
        self.learner.install(fit(self.changes))
        return self

    def parse(self, message):
        return self.learner.parser.parse(read_request(message))

    def intent(self, message):
        intent = self.parse(message).intent
        return intent and intent.name

    def slots(self, message):
        return [(slot.slot, slot.value) for slot in self.parse(message).slots]

    def acts(self, message):
        return {act.act for act in self.parse(message).acts if act.p >= 0.5}


VALUES = {
    "room": ["kitchen", "hall", "bedroom", "attic", "living room", "garage", "porch"],
    "time": ["six", "seven", "noon", "half past eight", "nine thirty", "ten"],
    "length": ["five minutes", "an hour", "ninety seconds", "two hours", "ten minutes"],
    "genre": ["jazz", "blues", "folk", "hip hop", "opera", "techno", "soul"],
    "city": ["Leeds", "Oslo", "Porto", "Lyon", "San Juan", "Graz"],
}
TEMPLATES = {
    "lights": [
        "light up the {room}",
        "dim the {room}",
        "turn on the lights in the {room}",
        "switch off the {room} lamp",
        "make the {room} brighter",
        "lights off",
    ],
    "timer": [
        "set a timer for {length}",
        "count down {length}",
        "start a timer",
        "how long is left on my timer",
        "keep the timer going for {length}",
    ],
    "alarm": [
        "wake me up at {time}",
        "set an alarm for {time}",
        "i need to get up at {time}",
        "alarm at {time}",
    ],
    "music": [
        "play some {genre}",
        "put on {genre} in the {room}",
        "i want to hear {genre}",
        "turn it up",
        "play {genre} for {length}",
    ],
    "travel": ["book a trip to {city}", "is there a train to {city} at {time}", "get me to {city}"],
}
OPENINGS = ["", "", "please ", "could you ", "hey ", "now ", "ok "]
ENDINGS = ["", "", "", " please", " thanks", " for me"]


def household(count, intents=tuple(TEMPLATES), seed=0):
    draw, rows = random.Random(seed), []
    for intent in itertools.islice(itertools.cycle(intents), count):
        values = {slot: f"[{draw.choice(held)}]({slot})" for slot, held in VALUES.items()}
        body = draw.choice(TEMPLATES[intent]).format(**values)
        rows.append(marked(draw.choice(OPENINGS) + body + draw.choice(ENDINGS), intent))
    return rows
