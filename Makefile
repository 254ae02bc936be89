# Every target builds its own environment in .venv, and needs only Python 3.11 to 3.14.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

BENCHMARKS := speed scale explain suspects agreement damping layers transformer local \
	anchors anchors_rare anchors_wide text_anchors reading own_scores marking reproduce

.PHONY: reproduce test verify lint lab book assignments grade slides sweep publish bench kronfluence

reproduce: $(READY)
	$(BIN)/exemplars run $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 2 $(ARGS)

verify: $(READY)
	$(BIN)/python scripts/verify.py $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: $(READY)
	$(BIN)/jupyter lab --ServerApp.root_dir=. --LabApp.default_url=/lab/tree/notebooks

book: $(READY)
	$(BIN)/exemplars book $(ARGS)

assignments: $(VENV)/.grader
	$(BIN)/python assignments/build.py $(ARGS)

grade: $(VENV)/.grader
	$(BIN)/python assignments/grade.py $(ARGS)

slides: $(VENV)/.grader
	$(BIN)/sphinx-build -q -W -E -b revealjs -d $(VENV)/doctrees assignments/slides slides
	@echo "Open slides/index.html. Press S there for the teacher's notes."

sweep: $(READY)
	$(BIN)/exemplars sweep --protocols --out . --overwrite $(ARGS)

publish: $(READY)
	$(BIN)/python scripts/publish.py $(ARGS)

# For its test and its benchmark. It asks for a torchvision that it never imports, and that would replace our torch.
kronfluence: $(READY)
	$(BIN)/pip install --quiet --no-deps kronfluence==1.0.1 accelerate==1.16.0 einops==0.8.2 einconv==0.1.0 opt_einsum==3.4.0

# The peers are not dependencies, and their own pins would downgrade ours.
bench: kronfluence $(VENV)/.grader
	$(BIN)/pip install --quiet --no-deps anchor-exp==0.0.2.0 lime==0.2.0.1 dattri==0.3.0 cleanlab==2.9.0 termcolor==3.4.0 statsmodels==0.15.0
	for name in $(or $(ARGS),$(BENCHMARKS)); do $(BIN)/python benchmarks/$$name.py || exit; done

# Apart from the rest, because nbgrader adds its menus to JupyterLab.
$(VENV)/.grader: $(READY)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[assignments]"
	touch $@

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) scripts/supported.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint constraints.txt --editable ".[dev]"
	touch $@
