PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check generate bench clean

run: generate
	$(BIN)/python examples/big_endian.py

generate: .venv/.dev
	$(BIN)/genlib generate

test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 8

check: .venv/.dev
	$(BIN)/genlib generate --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrites the figures in docs/ and the README. Peers: `.venv/bin/pip install -e ".[bench]"`.
bench: .venv/.dev
	$(BIN)/python -m benchmarks --write

clean:
	rm -rf .venv build *.egg-info

.venv/.dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@
