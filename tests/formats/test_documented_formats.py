"""The examples in docs/messages.md and docs/formats.md are read as those pages say."""

import re
from pathlib import Path

import pytest

from sluice.engine.schema import limits
from tests.formats.reading import faults, messages, write

DOCS = Path(__file__).parents[2] / "docs"
PAGES = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("messages.md", "formats.md"))
BLOCKS = re.findall(r"^```(json|yaml|csv|conll)\n(.*?)^```", PAGES, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("language", "block"), BLOCKS, ids=range(len(BLOCKS)))
def test_each_example_is_read_without_fault(language, block, tmp_path):
    path = write(tmp_path / f"example.{language}", block)
    assert messages(path)
    assert not faults(path)


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.startswith("MAX_")])
def test_each_limit_is_stated(name):
    value = getattr(limits, name)
    for limit in value.values() if isinstance(value, dict) else [value]:
        stated = f"{limit // 2**20} MiB" if name.endswith("BYTES") else f"{limit:,}"
        assert f" {stated}" in PAGES.partition("## Limits")[2]
