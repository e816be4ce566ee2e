PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# DVC runs each stage with the `python` that is first on the path.
export PATH := $(BIN):$(PATH)

.PHONY: repro test lint install

repro: install  ## run the pipeline on the synthetic demo set
	"$(BIN)/dvc" repro

test: install
	"$(BIN)/pytest" --numprocesses=auto --maxprocesses=8 --dist=worksteal

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install $(PIP_FLAGS) --constraint constraints.txt --editable ".[yolo,export,dev]"
	touch $@
