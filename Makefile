PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4
VIEWS ?= light
PORT ?= 8000
TOPICS := $(filter-out timing calibration% _%,$(basename $(notdir $(wildcard benchmarks/*.py))))

# Kernels start from the environment's Python, and pages run side by side on one thread each.
export PATH := $(abspath $(BIN)):$(PATH)
book page cells test test-site: export OMP_NUM_THREADS = 1
book page cells test test-site: export OPENBLAS_NUM_THREADS = 1
book page cells: export TQDM_DISABLE = 1
# A kernel shows its figures only through the backend that it chooses for itself.
unexport MPLBACKEND

.PHONY: book serve pdf page cells test test-site lint bench sweep calibration exercises lock

# Built from nothing each time, so no page can show the output of an older library.
book: _build/python/.packed
	rm -rf _build/html _build/.doctrees _build/jupyter_execute
	$(BIN)/jupyter-book build . --warningiserror --keep-going

serve: $(VENV)/.installed
	test -f _build/html/index.html || $(MAKE) book
	@$(BIN)/python -m tools.serve _build/html $(PORT)

# Playwright fetches a Chromium of its own where the machine has none.
pdf: book
	test -n "$$CHROMIUM" || command -v chromium >/dev/null || $(BIN)/playwright install chromium
	$(BIN)/python -m tools.pdf

page: _build/python/.packed
	@$(BIN)/python -m tools.preview $(PAGE) $(VIEWS)

cells: $(VENV)/.installed
	@$(BIN)/python -m tools.cells $(PAGE)

test: $(VENV)/.installed
	$(PYTEST) $(TESTS)

test-site: pdf
	$(PYTEST) tests/site

lint: $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.installed
	set -e; for topic in $(TOPICS); do $(BIN)/python -m benchmarks.$$topic; done

sweep: $(VENV)/.installed
	$(BIN)/python -m benchmarks.sweep

calibration: $(VENV)/.installed
	$(BIN)/python -m benchmarks.calibration

exercises: $(VENV)/.installed
	$(BIN)/python -m tools.publish $(NAME)

lock:
	$(PYTHON) -m venv _build/uv
	_build/uv/bin/pip install --quiet uv
	echo '-e .[dev]' | _build/uv/bin/uv pip compile - --universal --python-version 3.11 \
		--prerelease=disallow --no-header --no-annotate --quiet -o requirements.txt

$(VENV)/.installed: requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m ensurepip >/dev/null
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

node_modules/.installed: package.json
ifeq ($(shell command -v npm),)
	@echo "npm is not installed, so the site will load MathJax from the internet."
else
	npm install --no-package-lock --no-audit --no-fund
	touch $@
endif

# The packages of the Python in the page. The platform is that of the Pyodide in package.json.
_build/python/.packed: tools/packages.py requirements.txt package.json | $(VENV)/.installed node_modules/.installed
ifeq ($(shell command -v npm),)
	@echo "npm is not installed, so the site's pages will not check answers."
else
	rm -rf $(@D)
	$(BIN)/python -m pip download --quiet --no-deps --only-binary=:all: --dest $(@D)/wheels \
		--platform pyemscripten_2026_0_wasm32 --python-version 3.14 numpy==2.6.0 \
		$$(grep -oE '^(sympy|mpmath|lazy-loader|markdown-it-py|mdit-py-plugins|mdurl)==[^ ]+' requirements.txt)
	node tools/packages.mjs $(@D)/wheels $(@D)
	touch $@
endif
