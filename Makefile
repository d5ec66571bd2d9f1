PYTHON ?= python$(shell cat .python-version)
CONDA ?= micromamba
BIN := .venv/bin
MODELS := .env-models
# The version that the paper's authors used, as an oracle. Its own pins are too old to install.
SAHI := sahi==0.11.18 pybboxes==0.1.6 fire terminaltables termcolor

.PHONY: demo test test-models lint docs

demo: .venv/.base
	$(BIN)/traplake demo

test: .venv/.test
	$(BIN)/python -m pytest -n auto --dist loadfile --ignore tests/models

# Training and the paper's models, on conda-forge's torch and Detectron2.
test-models: $(MODELS)/.ready
	$(CONDA) run -p ./$(MODELS) python -m pytest tests/models

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.base
	$(BIN)/python docs/write_schema.py

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.test: .venv/.base
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[test]'
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps $(SAHI)
	touch $@

$(MODELS)/.ready: environment.yml pyproject.toml
	$(CONDA) env create --yes --quiet --prefix ./$(MODELS) --file environment.yml
	$(MODELS)/bin/python -m pip install --quiet --editable '.[zoo,test]'
	$(MODELS)/bin/python -m pip install --quiet --no-deps $(SAHI)
	touch $@
