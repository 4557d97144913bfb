# For Linux, macOS and WSL. docs/development.md has the same steps for Windows.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Ends with the reason if the Python that runs it cannot install the project.
CHECK := import platform, sys; \
	sys.version_info >= (3, 11) or sys.exit("%s is Python %s, and 3.11 or newer is needed. %s" \
		% (sys.executable, platform.python_version(), sys.argv[1])); \
	(platform.system(), platform.machine()) != ("Darwin", "x86_64") or sys.exit( \
		"PyTorch 2.6 and later have no build for Intel Macs. On Apple silicon, use an arm64 Python.")
BASE := import os, sys; print(os.path.realpath(sys.base_prefix), sys.version_info[:2])
AFRESH := Delete .venv, and run make again.

.PHONY: venv train test test-gpu lint docs benchmark

# Each call trains into a new folder under runs/.
train: .venv/.installed
	$(BIN)/python train.py --variant duo --minutes 3

# One thread each, or the two workers' torch threads would fight over the cores.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -m "not slow"

# The other tests hide any GPU. These need a CUDA build of torch in .venv.
test-gpu: .venv/.installed-dev
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU")'
	BLOKUS_TEST_GPU=1 $(BIN)/pytest tests/network/test_gpu_kernels.py tests/training/test_devices.py

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Into build/site. A broken link or a docstring that does not parse is an error.
docs: .venv/.installed-docs
	$(BIN)/python docs/stage.py
	$(BIN)/zensical build --clean --strict

benchmark: .venv/.installed-dev
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/networks.py --torch
	$(BIN)/python benchmarks/networks.py --threads 2

# A .venv that is already there may be the user's own, so it is checked and never replaced.
venv:
	@if [ ! -e .venv ]; then \
		$(PYTHON) -c '$(CHECK)' "Name another, as in: make PYTHON=python3.12" || exit 1; \
		$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }; \
	fi
	@$(BIN)/python -c '' || { echo "The Python that made .venv is gone. $(AFRESH)" >&2; exit 1; }
	@$(BIN)/python -c '$(CHECK)' "$(AFRESH)"
ifneq ($(origin PYTHON),file)
	@[ "$$($(PYTHON) -c '$(BASE)')" = "$$($(BIN)/python -c '$(BASE)')" ] || \
		{ echo ".venv was made by another Python than $(PYTHON). $(AFRESH)" >&2; exit 1; }
endif

.venv/.installed: pyproject.toml constraints.txt | venv
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | venv
	$(INSTALL) ".[dev]"
	touch $@ .venv/.installed

.venv/.installed-docs: pyproject.toml constraints.txt | venv
	$(INSTALL) ".[docs]"
	touch $@ .venv/.installed
