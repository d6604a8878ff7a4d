PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# Each worker has a core. With more threads than that, they would spin while they wait for each other.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -rfEs --durations 15 --numprocesses 2 --dist loadgroup --no-loadscope-reorder
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: run demo gpu test test-slow check

run: $(VENV)/.installed  ## Link the bundled sample.
	mkdir -p build
	$(BIN)/recommender link recommender/data/sample.csv -o build/sample-linked.csv

demo: $(VENV)/.installed  ## Open the app on the bundled sample.
	$(BIN)/recommender demo

gpu: $(VENV)/.installed  ## Put faiss-gpu in the place of faiss-cpu, and check the GPU against the processor.
	$(BIN)/python -m pip uninstall --quiet --yes faiss-cpu faiss-gpu
	$(BIN)/python -m pip install --quiet 'faiss-gpu>=1.14.3'
	$(BIN)/recommender doctor

test: $(VENV)/.installed  ## Run the quick tests. Those that are skipped say why.
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed  ## Run the others: the browser, Ray, training and the manual's examples.
	$(PYTEST) -m slow

check: $(VENV)/.installed  ## Check style, types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml $(VENV)/.torch
	$(PIP) --editable ".[dev]"
	touch $@

$(VENV)/.torch: constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	@# PyPI's torch for Linux brings gigabytes of CUDA. Without a GPU, take the CPU build: from wherever pip looks,
	@# or else through uv, which knows where PyTorch keeps it.
	@test "$$(uname)" != Linux || nvidia-smi >/dev/null 2>&1 \
		|| $(PIP) --no-deps "$(TORCH)+cpu" 2>/dev/null \
		|| { $(PIP) uv && $(BIN)/uv pip install --python $(BIN)/python --no-deps --torch-backend cpu "$(TORCH)"; } \
		|| echo "The CPU build of PyTorch is out of reach, so the default build is installed."
	touch $@
