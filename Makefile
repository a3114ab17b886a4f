PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint quality bench reference

demo: $(VENV)/.has-base
	$(BIN)/dfeatsel demo

test: $(VENV)/.has-test $(VENV)/dask-operator
	$(BIN)/pytest -q -n 2 --durations=10 $(PYTEST_ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quality: $(VENV)/.has-bench
	# powershap pins a shap that fails on NumPy 2, and works with a later one.
	$(BIN)/pip install -q --no-deps powershap
	$(BIN)/python -m benchmarks.default_quality $(BENCH_ARGS)

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

reference: $(VENV)/.has-base
	$(BIN)/python docs/make_reference.py

# Only its schemas are needed. Installed as usual, every `dask` command would import it.
$(VENV)/dask-operator: | $(BIN)/python
	$(BIN)/pip install -q --no-deps --target $@ dask-kubernetes

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	@touch $@
