PYTHON ?= python3
WORKERS ?= 2
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.installed
	$(BIN)/adequacy demo

test: .venv/.installed-with-extras
	OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		$(BIN)/pytest -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

lint: .venv/.installed-with-extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

docs: .venv/.installed-with-extras
	$(BIN)/mkdocs build --strict

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	touch $@

.venv/.installed-with-extras: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[cluster,gate,hub,dev,docs]'
	touch $@ .venv/.installed
