PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/agefm-installed

.PHONY: demo test quick lint install

demo: $(INSTALLED)
	$(BIN)/agefm demo

test: $(INSTALLED)
	$(BIN)/pytest

# For work in progress: no Ray, no Prefect and no optimiser.
quick: $(INSTALLED)
	$(BIN)/pytest -q tests/test_docs.py tests/schemas tests/core/photos tests/core/metrics \
		$(addprefix tests/infra/,audit source dest/test_reruns.py dest/test_refusals.py storage/test_storage.py)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("agefm needs Python 3.11 to 3.14: try make PYTHON=python3.11" if not (3, 11) <= sys.version_info < (3, 15) else 0)'
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
