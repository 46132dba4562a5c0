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

# Without --inexact, every other target would uninstall the notebooks' packages.
SYNC = $(UV) sync --locked --inexact --python "$(PYTHON)"

.PHONY: test demo lint notebooks setup

test: setup
	$(BIN)/pytest

demo: setup
	$(BIN)/bayesrace demo --out demo-results --overwrite

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy bayesrace

notebooks: $(UV)
	$(SYNC) --group notebooks
	$(BIN)/jupyter nbconvert --to notebook --execute --inplace \
		--ExecutePreprocessor.record_timing=False notebooks/*.ipynb

setup: $(UV)
	$(SYNC)

$(UV):
	python3 -m venv .uv
	.uv/bin/python -m pip install --quiet --disable-pip-version-check "uv>=0.14,<0.15"
