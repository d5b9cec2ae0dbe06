PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-all test-ptx test-arm check generate bench bench-gpu clean

run: generate
	$(BIN)/python examples/big_endian.py

generate: .venv/.dev
	$(BIN)/genlib generate
	$(BIN)/genlib schema > genlib.schema.json

test: .venv/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadgroup

# The same tests, with every sweep over every format and both byte orders, and none skipped for
# lack of another library.
test-all: .venv/.interop
	GENLIB_TEST_ALL=1 $(MAKE) test

# Compiles the CUDA kernels, which needs NVIDIA's compiler from the extra `cuda` but no GPU.
test-ptx: .venv/.cuda
	$(BIN)/pytest -q -n auto --maxprocesses 8 -m ptx tests/executors

# A sample of the tests on 64-bit ARM, under qemu. scripts/arm-python.sh says what it needs.
test-arm: .venv/arm/.made
	$(BIN)/pytest -q -n auto -m arm tests/lanes

check: .venv/.dev
	$(BIN)/genlib generate --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrites the figures in docs/ and the README. Peers: `.venv/bin/pip install -e ".[bench]"`.
bench: .venv/.dev
	$(BIN)/python -m benchmarks --write

# Its peers are CuPy and PyTorch, if they are installed.
bench-gpu: .venv/.cuda
	$(BIN)/python -m benchmarks.gpu

clean:
	rm -rf .venv build *.egg-info

.venv/.dev: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@

.venv/.interop: .venv/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[interop]"
	touch $@

.venv/arm/.made: .venv/.dev scripts/arm-python.sh
	scripts/arm-python.sh .venv/arm
	touch $@

.venv/.cuda: .venv/.dev
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[cuda]"
	touch $@
