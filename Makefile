PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint tools wheel-check cuda-kit cuda-check

demo: .venv/installed
	$(BIN)/stylegrid run jobs/stylize_grid.yaml

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The S3 server for the tests. They are skipped without it.
tools: .tools/bin/weed

.tools/bin/weed:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools --override-channels -c conda-forge seaweedfs

wheel-check: .venv/installed
	bash .ci/check-wheel

# For a GPU machine that has torch and no network: run cuda-kit here, copy the folder, and run
# cuda-check there with the same version of Python.
cuda-kit:
	$(PYTHON) -m pip install --quiet --constraint constraints.txt --upgrade --target .kit \
		braceexpand pathspec pillow pydantic pyyaml safetensors

cuda-check:
	PYTHONPATH=.kit:manifests:pipeline:. $(PYTHON) -m stylegrid.bench.cuda

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
