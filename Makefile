# Both commands create .venv on first use. `make run ARGS="judge=gpt"` passes overrides.
PYTHON ?= $(firstword $(foreach name,python3 python3.13 python3.12 python3.11,$(shell \
	$(name) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) and print(sys.executable)' 2>/dev/null)))

.PHONY: run test lint

run: .venv/has-run
	.venv/bin/python -m rubricbench $(ARGS)

test: .venv/has-test
	.venv/bin/python -m pytest -n auto --dist worksteal $(ARGS)

lint: .venv/has-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/has-run: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.venv/has-test .venv/has-lint: .venv/has-%: pyproject.toml | .venv/bin/python
	.venv/bin/python -m pip install --quiet --editable '.[$*]'
	touch $@

.venv/bin/python:
	$(if $(PYTHON),$(PYTHON) -m venv .venv,$(error Python 3.11, 3.12 or 3.13 is needed))
