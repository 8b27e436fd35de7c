PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed capture/ruby/heapgraph_agent.rb

.PHONY: soak demo test test-fast test-extended test-exhaustive test-redmine test-attach test-agent record lint lint-agent docs benchmark install clean

demo: $(INSTALLED)
	$(BIN)/heapgraph leaks examples/1.json.gz examples/2.json.gz examples/3.json.gz

test: $(INSTALLED)
	$(BIN)/pytest

# What needs no server and no live process.
test-fast: $(INSTALLED)
	$(BIN)/pytest -m 'not extended and not slow' $(ARGS)

# The tests that need other Rubies, JRuby or large data. `.ci/run` installs those.
test-extended: $(INSTALLED)
	$(BIN)/pytest -m 'extended and not exhaustive' $(ARGS)

# The remaining Rubies, servers and rare faults. Run it before a release.
test-exhaustive: $(INSTALLED)
	$(BIN)/pytest -m exhaustive $(ARGS)

# Every scenario on Redmine, healthy and with planted leaks.
test-redmine: $(INSTALLED)
	$(BIN)/pytest -m extended tests/api/leaks/test_redmine.py $(ARGS)

# 1,000 attaches on each Ruby, and a SIGKILL at every step of an attach.
test-attach: $(INSTALLED)
	HEAPGRAPH_TEST_ATTACHES=1000 $(BIN)/pytest -m 'extended or not extended' tests/capture/test_attach_harmless.py $(ARGS)

# An hour of recording under load, with kills at random moments.
soak: $(INSTALLED)
	$(BIN)/python benchmarks/soak.py $(ARGS)

# Runs the zoo and Redmine, and keeps their evidence in tests/data/evidence.
record: $(INSTALLED)
	HEAPGRAPH_RENEW_EVIDENCE=1 $(BIN)/pytest -m 'extended or not extended' tests/api/leaks/test_zoo.py tests/api/leaks/test_redmine.py tests/api/hunt/test_faults.py $(ARGS)

# The gem's own tests, on the Ruby on PATH.
test-agent:
	cd agent && rake test

lint-agent:
	cd agent && rubocop

lint: $(INSTALLED) lint-agent
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/python scripts/generate_docs.py

benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(ARGS)

install: $(INSTALLED)

capture/ruby/heapgraph_agent.rb: $(wildcard agent/lib/*.rb agent/lib/*/*.rb agent/lib/*/*/*.rb) scripts/build_agent.py
	$(PYTHON) scripts/build_agent.py

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("heapgraph needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

# Compiled kernels lie in __pycache__.
clean:
	find api capture cli common database diagnosis loader queries src tests -name __pycache__ -prune -exec rm -r {} +
