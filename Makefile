# Each target sets up what it needs in a virtual environment. Only Python 3.11+ and make are assumed.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
BENCH_VENV ?= .venv-bench

.PHONY: demo test lint accuracy test-engines test-rendering test-install test-lowest bench

demo: $(VENV)/.base
	$(BIN)/raiffa experiment examples/checkout.csv --across variant --baseline control --unit user_id \
		--metric "conversion=any(revenue > 0)"

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The whole sweep against 50-digit references.
accuracy: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m accuracy

# Needs Java 17, and a PostgreSQL server at the URL in RAIFFA_TEST_POSTGRES.
test-engines: $(VENV)/.engines
	$(BIN)/pytest -q -m engines

# Needs Chromium and pdflatex.
test-rendering: $(VENV)/.dev
	$(BIN)/pytest -q -m browser

test-install:
	PYTHON=$(PYTHON) bash .ci/install-check

# The tests of files, with each dependency at its lower bound.
test-lowest: .venv-lowest/.lowest
	.venv-lowest/bin/pytest -q -n auto tests/files tests/saving

# TOPICS="fitting quantiles" runs only those modules of benchmarks/.
bench: $(BENCH_VENV)/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(BENCH_VENV)/bin/python -m benchmarks $(TOPICS)

define install
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable $(1)
	touch $@
endef

$(VENV)/.base: pyproject.toml
	$(call install,.)

$(VENV)/.dev: pyproject.toml
	$(call install,".[dev]")

$(VENV)/.engines: $(VENV)/.dev
	$(call install,".[spark]" "ibis-framework[postgres]" "psycopg[binary]")

$(BENCH_VENV)/.bench: pyproject.toml
	$(call install,".[bench]")

.venv-lowest/.lowest: pyproject.toml
	$(call install,".[dev]" $(shell sed -n '/^dependencies/,/^]/s/^ *\(".*\)>=\(.*"\),/\1==\2/p' $<))
