PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
# Python compiles only what is used, and only once, though the tests start hundreds of processes.
unexport PYTHONDONTWRITEBYTECODE
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable

.PHONY: install demo test test-slow lint bench

install: .venv/.installed

.venv/.usable: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) ".[train,door,web,heic]"
	touch $@

.venv/.installed: .venv/.usable
	$(PIP_INSTALL) ".[train,distill,door,web,heic,dev]"
	touch $@

demo: .venv/.usable
	$(BIN)/edgeface demo
	@echo "First put edgeface on your PATH:  . $(BIN)/activate"

# Many tests wait for doors and servers, so three fit on two cores.
test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 3 --dist worksteal -m "not slow"

test-slow: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 3 --dist loadgroup -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(PIP_INSTALL) ".[bench]"
	$(BIN)/python -m tests.benchmarks.speed
