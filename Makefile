# Every target installs what it needs into .venv. Choose the interpreter with PYTHON=python3.13,
# and pass options on with ARGS, as in `make test ARGS="-k journal"` or `make bench ARGS=parse`.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

.PHONY: help demo test lint format check-install kafka accuracy bench clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' Makefile

demo: .venv/runtime.stamp ## Watch Sluice learn, err, be corrected, answer and export
	@$(BIN)/python examples/demo.py build/demo

test: .venv/dev.stamp ## Run the tests on every core, and list any that were skipped
	@echo "Loading the kernels, or compiling them if they have changed"
	@NUMBA_BOUNDSCHECK=1 NUMBA_NRT_STATS=1 $(BIN)/python -c "from sluice.engine.pipeline import parser; parser.warm_up()" & \
	$(BIN)/python -c "from sluice.engine.training import online; online.warm_up()" && wait
	$(BIN)/python -m pytest --numprocesses auto --dist worksteal --no-fold-skipped $(ARGS)

# mypy and import-linter cannot follow the package mapping in pyproject.toml, so links spell it out.
lint: .venv/dev.stamp ## Check style, formatting, types and the order of the layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@mkdir -p build/typed/sluice
	@for folder in connectors engine state; do ln -sfn ../../../$$folder build/typed/sluice/$$folder; done
	MYPYPATH=build/typed $(BIN)/mypy -p sluice
	PYTHONPATH=build/typed $(BIN)/lint-imports --no-cache --no-logo

format: .venv/dev.stamp ## Format the code
	$(BIN)/ruff format

check-install: .venv/dev.stamp ## Install the last commit, and a wheel with the oldest dependencies, and run each
	$(BIN)/python .ci/check_install.py

kafka: ## Run Apache Kafka on 127.0.0.1:9092 until Ctrl-C; needs Java 17 and Maven
	@exec $(PYTHON) -m benchmarks.broker

accuracy: .venv/dev.stamp ## Measure accuracy on the public corpora
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

bench: .venv/dev.stamp ## Measure speed beside spaCy, Rasa and Vowpal Wabbit
	$(BIN)/python -m benchmarks.speed $(ARGS)

clean: ## Remove .venv and everything built, the peers included
	rm -rf .venv build dist *.egg-info

.venv/created.stamp:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Sluice needs Python 3.11 or newer; name one, as in: make demo PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/runtime.stamp: pyproject.toml .venv/created.stamp
	$(PIP) install --editable .
	@touch $@

.venv/dev.stamp: pyproject.toml .venv/created.stamp
	$(PIP) install --editable ".[dev]"
	@touch $@ .venv/runtime.stamp
