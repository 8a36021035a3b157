PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: install demo test test-slow lint bench

install: .venv/.installed

.venv/.usable: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[train,door,web,heic]"
	touch $@

.venv/.installed: .venv/.usable
	$(BIN)/python -m pip install --quiet --editable ".[train,distill,door,web,heic,dev]"
	touch $@

demo: .venv/.usable
	$(BIN)/edgeface demo
	@echo "First put edgeface on your PATH:  . $(BIN)/activate"

# Many tests wait for doors and servers, so three fit on two cores.
test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 3 --dist worksteal -m "not slow"

test-slow: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 3 -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python -m tests.benchmarks.speed
