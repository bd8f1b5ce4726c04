PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# Tests run side by side, so each keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: demo setup test acceptance lint docs

demo: setup
	$(BIN)/rlfmri-tools demo demo

setup: $(INSTALLED)
	$(BIN)/rlfmri-tools install-cmdstan

test: setup
	$(PYTEST) -m "not acceptance"

acceptance: setup
	$(PYTEST) -m acceptance

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Rewrites the files that are generated from the source; a test checks that they are current.
docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rlfmri needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[test]'
	touch $@
