# Needs Python 3.11 or later and nothing else. Choose one with `make PYTHON=python3.13 ...`.
PYTHON ?= python3
VENV ?= .venv
# `make test EXTRAS=dev,models` also installs torch, and runs the tests that need it.
EXTRAS ?= dev
BIN := $(abspath $(VENV))/bin
# mypy cannot follow the package mapping in pyproject.toml, so it reads this folder of links.
TYPES := build/types
COMMA := ,
SUBPACKAGES := configs flows lle_ops store tasks

.PHONY: demo quick test test-oldest test-newest lint types clean

demo: $(VENV)/.installed
	"$(BIN)/anlle" run digits

quick: $(VENV)/.installed-$(EXTRAS)
	"$(BIN)/python" -P -m pytest -n 2 --dist worksteal -m "not (server or browser or slow)" $(PYTEST_ARGS)

test: $(VENV)/.installed-$(EXTRAS)
	"$(BIN)/python" -P -m pytest -n 2 --dist loadgroup $(PYTEST_ARGS)

# Each in a new environment of its own, which uv resolves from one end of every declared range.
test-oldest: RESOLUTION := lowest-direct
test-newest: RESOLUTION := highest
test-oldest test-newest:
	rm -rf build/$@ && $(PYTHON) -m venv build/$@ && build/$@/bin/pip install --quiet uv
	cd build/$@ && bin/uv pip compile --quiet --python bin/python --resolution $(RESOLUTION) \
		$(addprefix --extra=,cloud heic $(filter models,$(subst $(COMMA), ,$(EXTRAS)))) \
		--output-file pins.txt ../../pyproject.toml
	cd build/$@ && bin/uv pip install --quiet --python bin/python --constraint pins.txt \
		--editable "../..[$(EXTRAS)]"
	build/$@/bin/python -P -m pytest -n 2 --dist loadgroup $(PYTEST_ARGS)

lint: $(VENV)/.installed-$(EXTRAS) types
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	cd tasks/report && export DENO_NO_UPDATE_CHECK=1 && "$(BIN)/deno" lint && "$(BIN)/deno" fmt --check
	cd $(TYPES) && "$(BIN)/mypy" --config-file ../../pyproject.toml -p anlle
	cd $(TYPES) && "$(BIN)/lint-imports" --no-logo ../../pyproject.toml

types:
	@rm -rf $(TYPES)/anlle && mkdir -p $(TYPES)/anlle
	@for each in anlle/* $(SUBPACKAGES); do ln -s "../../../$$each" $(TYPES)/anlle/; done

clean:
	rm -rf build dist *.egg-info .hypothesis .pytest_cache .ruff_cache

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"anlle needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-$(EXTRAS): pyproject.toml | $(VENV)/bin/pip
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --editable ".[$(EXTRAS)]"
	@touch $@ $(VENV)/.installed
