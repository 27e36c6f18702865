"""Sluice's speed beside its peers: `make bench`, or `python -m benchmarks.speed [NAME...]`."""

import importlib
import pkgutil

import benchmarks
from benchmarks import (
    figures,
    recovery,
    speed_learning,
    speed_parsing,
    speed_plot,
    speed_scale,
    swap_latency,
)


def measures() -> dict[str, figures.Measure]:
    connectors = [
        importlib.import_module(f"benchmarks.{module.name}")
        for module in pkgutil.iter_modules(benchmarks.__path__)
        if module.name.startswith(("http_", "kafka_"))
    ]
    modules = [speed_parsing, speed_learning, *connectors, swap_latency, recovery, speed_scale]
    return {
        name: measure
        for module in modules
        for name, measure in getattr(module, "MEASURES", {}).items()
    }


if __name__ == "__main__":
    figures.main("speed", measures(), plot=speed_plot.draw)
