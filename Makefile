# By default the targets make and use .venv. In the conda environment, add VENV="$CONDA_PREFIX".
PYTHON ?= python3
VENV ?= .venv
CHAPTERS ?= $(wildcard book/*.ipynb)
OUT ?= .

BIN := "$(VENV)/bin"
export TQDM_DISABLE := 1
ifeq ($(VENV),.venv)
READY := .venv/installed
endif

.NOTPARALLEL:
.PHONY: book quick pdf notebooks lab refresh vary test lint unit nbval site benchmarks

book: $(READY)  ## Run every chapter and build the site
	rm -rf "$(OUT)/_build"
	$(BIN)/jupyter-book build . --path-output "$(OUT)" -W -n --keep-going

quick: export BOOK_STORED_OUTPUTS := 1
quick: book  ## Build the site from the stored outputs

pdf: $(READY)  ## Typeset the book, and add it to the site
	$(BIN)/python book/_ext/editions.py pdf --out "$(OUT)"

notebooks: $(READY)  ## Put reader's copies of the chapters in notebooks/
	$(BIN)/python book/_ext/editions.py notebooks --out "$(OUT)"

lab: notebooks  ## Open the reader's copies in JupyterLab
	env -u TQDM_DISABLE $(BIN)/jupyter-lab "$(OUT)/notebooks"

refresh: $(READY)  ## Rerun CHAPTERS and store their outputs
	$(BIN)/python book/_ext/chapter_settings.py refresh $(CHAPTERS)
	$(BIN)/ruff format --quiet $(CHAPTERS)

vary: $(READY)  ## Run CHAPTERS with the settings that they suggest, or with SET="RUNS=2 SEED=1"
	$(BIN)/python book/_ext/chapter_settings.py vary $(CHAPTERS) --set $(SET)

test: lint unit nbval site  ## Every check

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: $(READY)
	$(BIN)/pytest -n 2 --ignore tests/book

nbval: $(READY)
	$(BIN)/pytest -n 2 --dist loadscope --nbval --nbval-current-env \
		--nbval-sanitize-with book/nbval.cfg $(CHAPTERS)

site: book  ## Test changed settings, and the site, reader's copies and PDF of a real build
	BOOK_SITE="$(OUT)/_build/html" $(BIN)/pytest -n 2 --dist worksteal tests/book

benchmarks: $(READY)  ## Install the peers, and time each beside cmdp
	$(BIN)/pip install --quiet --no-deps --upgrade --target benchmarks/.peers -r benchmarks/peers.txt
	PYTHONPATH=benchmarks/.peers $(BIN)/python -m benchmarks $(ONLY)

.venv/installed: requirements.txt pyproject.toml
	"$(PYTHON)" -m venv .venv
	$(BIN)/pip install --quiet -c requirements.txt -e ".[book,test]"
	touch $@
