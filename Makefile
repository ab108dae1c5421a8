PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow test-manual lint setup

demo: setup
	@# A witness exits 1, and a witness is what the demo is for.
	$(BIN)/reproof run examples/fever/contract.toml; test $$? -eq 1

test: setup
	$(PYTEST) -m 'not slow'

test-slow: setup
	$(PYTEST) -m 'slow and not manual'

test-manual: setup
	$(BIN)/pytest -m manual tests/manual

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where PYTHONDONTWRITEBYTECODE is set, each of the many processes would otherwise compile the source again.
setup: .venv/.installed
	@$(BIN)/python -m compileall -q actors api audit cluster papers reproof search workflows

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@
