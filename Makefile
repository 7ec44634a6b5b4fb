# The first of these that is Python 3.11 or later, unless you give PYTHON=...
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
PYTEST := $(BIN)/python -m pytest -q
OFFLINE_TESTS := --ignore tests/browser --ignore tests/shared
COVERED := .envs/coverage
TYPESCRIPT_PINS := typescript@7.1.2 @types/node@26.6.12
TYPESCRIPT := .envs/typescript/node_modules

# The tests start many processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow coverage lint test-browser test-shared test-wide test-install fuzz differential bench mutants compare docs pictures frameworks

demo: .venv/.product  ## install, and show a merge that corrupts code and a check that finds a bug
	$(BIN)/streamdoctor replay samples/second-import.jsonl
	@echo
	$(BIN)/streamdoctor check --scenario plain -- $(BIN)/python samples/programs/weather_agent.py \
		|| test $$? = 1  # the exit code of a check that finds a bug

test: .venv/.tools  ## needs no key and no network
	$(PYTEST) -n auto --dist worksteal $(OFFLINE_TESTS) -m "not slow"

test-slow: .venv/.tools  ## the rest that need no network; they wait a lot, so more run at once
	$(PYTEST) -n 3 --dist worksteal $(OFFLINE_TESTS) -m slow

coverage: .venv/.tools  ## of test and test-slow, subprocesses included; needs Python 3.12 or later
	$(BIN)/uv venv --quiet --clear --python ">=3.12" $(COVERED)
	$(BIN)/uv pip install --quiet --python $(COVERED) -r requirements.lock "coverage>=7.10" -e .
	-$(COVERED)/bin/coverage run -m pytest -q -n auto $(OFFLINE_TESTS)
	$(COVERED)/bin/coverage combine --quiet
	$(COVERED)/bin/coverage report

lint: .venv/.tools $(TYPESCRIPT)/.bin/tsc  ## needs node and npm
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict streamdoctor
	$(TYPESCRIPT)/.bin/tsc --project .ci --typeRoots $(TYPESCRIPT)/@types

test-browser: .venv/.tools  ## needs chromium and firefox on PATH
	$(PYTEST) tests/browser

test-shared: .venv/.tools  ## needs ../shared, node, actionlint and a package index
	$(PYTEST) -n 3 tests/shared

test-wide: .venv/.tools  ## the same on every row, framework and reported bug, which is slow
	ALL_OBSERVED=1 $(PYTEST) -n 2 tests/shared

test-install: .venv/.tools  ## build, then install and try the wheel; TRIALS=--all for every way
	$(BIN)/python .ci/try_install.py $(TRIALS)

fuzz: .venv/.tools
	FUZZ_EXAMPLES=$${FUZZ_EXAMPLES:-10000} $(PYTEST) -n auto -m hypothesis \
		tests/framing tests/dialects tests/subjects tests/storage

differential: .venv/.tools  ## the official SDKs beside us on broken streams; needs node and npm
	$(BIN)/python -m tests.differential $(OPTIONS)

bench: .venv/.tools  ## the figures of docs/performance.md; needs node, a package index and 1 GB of disk
	@for part in speed scale proxy load check sandbox page; do $(BIN)/python -m benchmarks.$$part || exit; done

mutants: .venv/.tools  ## how many planted bugs `check` finds; needs a package index
	$(BIN)/python -m benchmarks.mutants

compare: .venv/.tools  ## with the last release; FOLDERS adds streams, RELEASE is an installed one
	$(BIN)/python -m benchmarks.compare_release $(if $(RELEASE),--release $(RELEASE)) $(FOLDERS)

docs: .venv/.product  ## the pages that come from the source
	$(BIN)/streamdoctor explain --markdown > docs/rules.md
	$(BIN)/python -c 'from streamdoctor.report.scenarios import page; print(page(), end="")' \
		> docs/scenarios.md
	$(BIN)/python -c 'from streamdoctor.report.schema import schema; print(schema(), end="")' \
		> docs/records.schema.json
	$(BIN)/python -c 'from streamdoctor.cli.reference import page; print(page(), end="")' \
		> docs/options.md

pictures: .venv/.tools  ## the README's pictures, from real runs
	$(BIN)/python -m benchmarks.pictures

frameworks: .venv/.tools  ## the survey in docs/frameworks.md; SUBJECTS reruns only some
	$(BIN)/python -m benchmarks.survey $(SUBJECTS)

$(TYPESCRIPT)/.bin/tsc: Makefile
	npm install --silent --no-audit --no-fund --prefix $(dir $(TYPESCRIPT)) $(TYPESCRIPT_PINS)
	@touch $@

.venv/.product: pyproject.toml requirements.lock
	@test -n "$(PYTHON)" || { echo "streamdoctor needs Python 3.11 or later" >&2; exit 2; }
	test -d .venv || $(PYTHON) -m venv .venv
	$(PIP) install --constraint requirements.lock --editable .
	@touch $@

.venv/.tools: .venv/.product
	$(PIP) install --requirement requirements.lock
	@touch $@
