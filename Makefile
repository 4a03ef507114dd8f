PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q -n 2 --dist loadfile
COMPOSE := $(CURDIR)/.versions/compose

.PHONY: demo test test-slow test-ci test-pretrained release-check lint docs

demo: $(VENV)/.core
	rm -rf build/demo
	$(BIN)/ddlearn demo build/demo

test: $(VENV)/.dev
	$(PYTEST)

# Whole jobs on real data, faults, tutorials, browsers, an install, the manual and S3.
test-slow: $(VENV)/.dev
	$(PYTEST) -m "slow and not pretrained and not before_release" --durations 15

# The two above in one run, which shares their fixtures. tests/conftest.py sets the order.
test-ci: $(VENV)/.dev
	$(PYTEST) --no-loadscope-reorder -m "not pretrained and not before_release" --durations 30

test-pretrained: $(VENV)/.dev
	$(BIN)/pip install --quiet -e ".[pretrained]"
	$(BIN)/pytest -q -n 2 -m pretrained

# What CI leaves out. Of the Kubernetes operator, only the schemas are used.
release-check: $(VENV)/.dev $(COMPOSE)/bin/docker-compose
	$(BIN)/pip install --quiet --no-deps dask-kubernetes
	PATH="$$PATH:$(COMPOSE)/bin" $(PYTEST) -m before_release
	.ci/versions

# The manual and the API reference, in build/docs.
docs: $(VENV)/.dev
	$(BIN)/mkdocs build

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(COMPOSE)/bin/docker-compose:
	micromamba create --quiet --yes --prefix $(COMPOSE) -c conda-forge docker-compose

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@ $(VENV)/.core
