# Needs only Python 3 and make: uv provides Python 3.11, and constraints.txt pins every package.
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.ready

.PHONY: book test lint lab check refresh benchmark dft pins

book: $(READY)
	$(BIN)/lamelkit book $(CHAPTERS) $(FLAGS)

test: $(READY)
	$(BIN)/pytest $(FLAGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lab: $(READY)
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab --LabApp.default_url=/lab/tree/notebooks $(FLAGS)

# Execute every chapter, then hold the fresh results against the committed ones and the prose.
check: $(READY)
	$(BIN)/lamelkit book --strict
	$(BIN)/pytest tests/book --built _build

# Replace the committed outputs and the expected results, together.
refresh: $(READY)
	rm -rf _build/refresh
	$(BIN)/lamelkit book $(CHAPTERS) --strict --out _build/refresh
	$(BIN)/python scripts/adopt_build.py _build/refresh
	$(BIN)/python scripts/draw_overview.py

benchmark: $(READY)
	$(UV) venv --quiet --allow-existing --python 3.11 .venv-benchmark
	$(UV) pip install --quiet --compile-bytecode --python .venv-benchmark -c constraints.txt -e . -r benchmarks/requirements.txt
	.venv-benchmark/bin/python benchmarks/run.py $(PARTS)

dft: $(UV)
	$(UV) venv --quiet --allow-existing --python 3.11 .venv-dft
	$(UV) pip install --quiet --python .venv-dft pyscf==2.15.1 qm9pack==1.0.3
	.venv-dft/bin/python scripts/recompute_qm9.py check
	.venv-dft/bin/python scripts/recompute_qm9.py run

pins: $(UV)
	$(UV) pip compile --quiet pyproject.toml --all-extras --python-version 3.11 \
		--no-header --no-annotate -o constraints.txt

$(UV):
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0

$(READY): pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python 3.11 .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv -c constraints.txt -e ".[book,dev]"
	touch $@
