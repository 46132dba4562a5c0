# Every target sets up what it needs: uv in .uv/, and the locked packages in .venv/.
# Choose an interpreter with `make test PYTHON=/path/to/python`.

UV := .uv/bin/uv
BIN := .venv/bin
NEW_ENOUGH := import sys; assert sys.version_info >= (3, 12); print(sys.executable)

# Candidates are run, because pyenv leaves shims on PATH for versions that are not active.
# If none will do, uv downloads Python 3.12.
PYTHON ?= $(shell \
	for python in $(BIN)/python python3.12 "$$(pyenv prefix 3.12 2>/dev/null)/bin/python3.12" \
		python3 "$$(pyenv root 2>/dev/null)"/versions/3.1[2-9]*/bin/python; do \
		"$$python" -c '$(NEW_ENOUGH)' 2>/dev/null && exit; \
	done; echo 3.12)

# Without --inexact, each target would uninstall the packages of the others' groups.
SYNC = $(UV) sync --locked --inexact --python "$(PYTHON)"
EXECUTE = $(BIN)/jupyter nbconvert --to notebook --execute \
	--ExecutePreprocessor.record_timing=False notebooks/*.ipynb

.PHONY: test demo lint docs notebooks test-notebooks test-install kernels setup setup-notebooks

# A file's tests stay in one process, since they share fits.
test: kernels
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

demo: setup
	$(BIN)/bayesrace demo --out demo-results --overwrite

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy bayesrace

# The manual. Open site/docs/index.html.
docs: $(UV)
	$(SYNC) --group docs
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --conf-dir docs . site

notebooks: setup-notebooks
	$(EXECUTE) --inplace

test-notebooks: setup-notebooks
	BAYESRACE_QUICK=1 $(EXECUTE) --output-dir build/notebooks

# uv finds or downloads each interpreter. PYENV_VERSION makes pyenv's shims answer it.
test-install: setup
	PYENV_VERSION=3.12:3.13 $(BIN)/python tests/install.py

# Compiled once here, or each test process would do it.
kernels: setup
	$(BIN)/python -c "from bayesrace.inference.warming import ACCUMULATORS, load_kernels; \
	load_kernels(ACCUMULATORS, sampling=True)"

setup: $(UV)
	$(SYNC)

setup-notebooks: $(UV)
	$(SYNC) --group notebooks

$(UV):
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet --disable-pip-version-check "uv>=0.14,<0.15"
