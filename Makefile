BIN := .venv/bin
INSTALLED := .venv/installed

# Versions that pyjags has a wheel for everywhere come first. PYTHON=... names one instead.
PYENV_ROOT ?= $(HOME)/.pyenv
CANDIDATES := python3.12 python3.13 "$(PYENV_ROOT)"/versions/3.1[23].*[0-9]/bin/python \
	python3.14 "$(PYENV_ROOT)"/versions/3.14.*[0-9]/bin/python python3 python
SUITABLE := import sys, ensurepip; sys.exit(not (3, 12) <= sys.version_info < (3, 15))
TOO_NEW := import sys; v = sys.version_info; v < (3, 15) or print(\
	"Python %d.%d is too new: pyjags, which holds JAGS, has wheels only up to 3.14." % v[:2])

.PHONY: demo test lint docs references

demo: $(INSTALLED)
	$(BIN)/python models/classic/demo.py

test: $(INSTALLED)
	$(BIN)/pytest -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	$(BIN)/mkdocs build --strict

references:
	@command -v Rscript >/dev/null || { \
		echo "Rscript is not on PATH. Install R, or use the reference image: see docs/install.md." >&2; \
		exit 1; }
	@for script in tests/reference/*.R; do echo "Rscript $$script"; Rscript "$$script" || exit; done

$(INSTALLED): setup.cfg | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	@# pip compiles what it installs, but not an editable package, which would then start slowly.
	$(BIN)/python -m compileall -q jagsflow
	@touch $@

# Each candidate is run, because a pyenv shim can be on PATH and still fail.
$(BIN)/pip:
	@for python in $(if $(PYTHON),"$(PYTHON)",$(CANDIDATES)); do \
		if "$$python" -c '$(SUITABLE)' 2>/dev/null; then \
			echo "Creating .venv with $$python"; exec "$$python" -m venv .venv; \
		fi; \
	done; \
	[ -z "$(PYTHON)" ] && command -v uv >/dev/null && uv venv --seed --python 3.12 .venv || { \
		for python in $(if $(PYTHON),"$(PYTHON)",python3 python python3.15 python3.16); do \
			"$$python" -c '$(TOO_NEW)' 2>/dev/null; \
		done | sort -u; \
		echo "jagsflow needs Python 3.12, 3.13 or 3.14 with its venv module, and found none."; \
		echo "Install one of these, then run make again:"; \
		echo "  Debian 13, Ubuntu 24.04:  apt install python3-venv"; \
		echo "  with pyenv:               pyenv install 3.12"; \
		echo "  anywhere:                 uv (https://docs.astral.sh/uv/), which fetches Python"; \
		echo "Or name the interpreter: make PYTHON=/path/to/python"; \
		exit 1; } >&2
