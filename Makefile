PYTHON ?= python3
BIN := .venv/bin

# Programs that .ci/run has installed, such as bubblewrap and the editors.
TOOLS ?= $(CURDIR)/.tools/bin
export PATH := $(TOOLS):$(PATH)

.PHONY: install demo test check reference fuzz bench eval

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q server tools
	touch $@

demo: install
	$(BIN)/tandem demo

test: install
	$(BIN)/pytest -n auto

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

reference: install
	$(BIN)/python docs/reference/generate.py

fuzz: install
	PYTHONPATH=tests $(BIN)/python -m fuzz $(if $(SEED),--seed $(SEED))
	PYTHONPATH=tests $(BIN)/python -m fuzz.work $(if $(SEED),--seed $(SEED))
	GIT_SEEDS=8:100 $(BIN)/pytest -q tests/app/test_against_git.py

bench: install
	$(BIN)/python -m bench

eval: install
	$(BIN)/python -m bench.eval $(ARGS)
