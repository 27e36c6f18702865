"""Other systems' files and messages, read into Sluice's own. See docs/formats.md."""

from sluice.connectors.formats.datasets import Dataset, read_dataset, read_records
from sluice.connectors.formats.detection import FORMATS, detect
from sluice.connectors.formats.records import decode, interpret

__all__ = ["FORMATS", "Dataset", "decode", "detect", "interpret", "read_dataset", "read_records"]
