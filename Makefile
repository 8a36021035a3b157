PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: install demo test lint bench

install: .venv/.installed

.venv/.usable: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[train,door,heic]"
	touch $@

.venv/.installed: .venv/.usable
	$(BIN)/python -m pip install --quiet --editable ".[train,distill,door,heic,dev]"
	touch $@

demo: .venv/.usable
	$(BIN)/edgeface demo
	@echo "First put edgeface on your PATH:  . $(BIN)/activate"

test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m tests.benchmarks.speed
