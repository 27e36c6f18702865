"""The command line's options for Kafka."""

from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

Start = Literal["earliest", "latest"] | datetime


class KafkaOptions(NamedTuple):
    config: Path | None = None
    group: str | None = None
    start: Start | None = None  # the earliest
    accept_loss: bool = False
