PYTHON ?= python3

.PHONY: demo docs test test-slow test-report test-physics test-torch test-lowest lint fixtures results
.PHONY: bench bench-tables bench-control bench-neat bench-torch bench-returns bench-shrink bench-checks
.PHONY: bench-cluster bench-games bench-diversity bench-layering bench-large
.PHONY: bench-references bench-encodings bench-auto bench-start bench-statistics

demo: .venv-demo/installed
	.venv-demo/bin/neuroevo study quickstart --out out/quickstart

test: .venv-test/installed
	.venv-test/bin/pytest -q -n 2 -m "not slow and not report and not physics"

test-slow: .venv-test/installed
	.venv-test/bin/pytest -q -n 2 -m slow

test-report: .venv-test/installed
	.venv-test/bin/pytest -q -n 2 --dist loadfile -m report

test-physics: .venv-physics/installed
	.venv-physics/bin/pytest -q -n 2 -m physics $(addprefix tests/engine/test_,physics.py compiled_mujoco.py robot.py)

test-torch: .venv-torch/installed
	.venv-torch/bin/pytest -q -n 2 tests/modules neuroevo/torch

test-lowest: .venv-lowest/installed
	NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels .venv-lowest/bin/pytest -q -n 2 -m "not report and not physics"

lint: .venv-test/installed
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy --strict
	.venv-test/bin/lint-imports

docs: .venv-docs/installed
	rm -rf out/docs
	.venv-docs/bin/sphinx-build -M html docs out/docs --fail-on-warning --quiet
	@echo "See out/docs/html/index.html."

fixtures: .venv-test/installed .venv-torch/installed
	cd tests && ../.venv-test/bin/python -m promises.record
	cd tests && ../.venv-torch/bin/python -m promises.record_torch

# One after another, since each needs a quiet machine.
bench:
	$(MAKE) -j 1 bench-start bench-tables bench-control bench-neat bench-torch

# Release 0.2.0 and the last commit, each installed as a user would.
bench-start:
	$(PYTHON) -m venv --clear .venv-release
	$(PYTHON) -m venv --clear .venv-commit
	.venv-release/bin/python -m pip install --quiet "git+file://$(CURDIR)@0377cd3"
	.venv-commit/bin/python -m pip install --quiet "git+file://$(CURDIR)"
	.venv-commit/bin/python experiments/benchmarks/start.py .venv-release/bin/python

bench-tables: .venv-bench/installed
	.venv-bench/bin/python experiments/benchmarks/stopping.py
	.venv-bench/bin/python experiments/benchmarks/peers.py
	.venv-bench/bin/python experiments/benchmarks/inside.py
	.venv-bench/bin/python experiments/benchmarks/scaling.py
	.venv-bench/bin/python experiments/benchmarks/report.py

bench-control: .venv-physics/installed .venv-gymnax/installed
	.venv-physics/bin/python experiments/benchmarks/episodes.py
	.venv-gymnax/bin/python experiments/benchmarks/episodes.py

bench-checks: .venv-control/installed
	.venv-control/bin/python experiments/benchmarks/replays.py
	.venv-control/bin/python experiments/benchmarks/reuse.py
	.venv-control/bin/python experiments/benchmarks/honesty.py

bench-statistics: .venv-control/installed
	.venv-control/bin/python experiments/benchmarks/intervals.py
	.venv-control/bin/python experiments/benchmarks/false_findings.py

bench-cluster: .venv-test/installed
	.venv-test/bin/python experiments/benchmarks/cluster.py

bench-games: .venv-test/installed
	.venv-test/bin/python experiments/benchmarks/self_play.py tic-tac-toe turned kuhn blotto
	.venv-test/bin/python experiments/benchmarks/self_play.py tic-tac-toe --mutation 0

bench-encodings: .venv-test/installed
	.venv-test/bin/python experiments/benchmarks/encodings.py boxes
	.venv-test/bin/python experiments/benchmarks/encodings.py speed

bench-diversity: .venv-test/installed
	.venv-test/bin/python experiments/benchmarks/fronts.py
	.venv-test/bin/python experiments/benchmarks/archives.py

bench-returns: .venv-physics/installed
	.venv-physics/bin/python experiments/benchmarks/returns.py

out/tables/usr:
	mkdir -p out/tables
	cd out/tables && apt-get download r-cran-mlbench r-cran-kernlab weka
	cd out/tables && for package in *.deb; do dpkg -x $$package .; done

bench-layering: .venv-bench/installed out/tables/usr
	.venv-bench/bin/python experiments/benchmarks/layering.py out/tables
	.venv-bench/bin/python experiments/benchmarks/defaults.py $(TABLES)

bench-shrink: .venv-bench/installed out/tables/usr
	.venv-bench/bin/python experiments/benchmarks/shrinking.py out/tables $(TABLES)
	.venv-bench/bin/python experiments/benchmarks/exports.py

bench-neat: .venv-neat/installed
	.venv-neat/bin/python experiments/benchmarks/growing.py
	.venv-neat/bin/python experiments/benchmarks/stepping.py

bench-torch: .venv-evotorch/installed
	.venv-evotorch/bin/python experiments/benchmarks/modules.py

bench-references: .venv-evotorch/installed
	.venv-evotorch/bin/python experiments/benchmarks/references.py
	.venv-evotorch/bin/python experiments/benchmarks/migration.py

bench-auto: .venv-test/installed
	.venv-test/bin/python experiments/benchmarks/choosing.py out/choosing
	cp out/choosing/medians.csv experiments/results/auto/

bench-large: .venv-torch/installed
	.venv-torch/bin/python experiments/benchmarks/large_models.py

KEEP_gilt-paper = tables/table-*.md figures/figure-1.png
KEEP_enzo-paper = tables/table-*.md figures/figure-1.png figures/front.png figures/network-*.png
KEEP_enzo-sizes = summary.csv
KEEP_optimizers = summary.csv figures/critical-difference.png
KEEP_control = summary.csv figures/convergence.png
KEEP_poles = tables/table-*.md figures/network-*.png
KEEP_structure = summary.csv
KEEP_diversity = summary.csv tables/paired-tests.md figures/history-qd_score.png figures/archives_1.png
KEEP_tradeoffs = summary.csv tables/paired-tests.md figures/attainment.png
KEEP_bbob = figures/bbob-groups.png
KEEP_layering = summary.csv figures/history-test_score-*.png

results: $(addprefix results-,gilt-paper enzo-paper enzo-sizes optimizers control poles structure diversity tradeoffs layering bbob)

results-%: .venv-control/installed
	.venv-control/bin/neuroevo study $* --out out/$* --jobs -1
	mkdir -p experiments/results/$*
	cd out/$* && cp $(KEEP_$*) ../../experiments/results/$*/

.venv-lowest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest/bin/python \
		--resolution lowest-direct --editable ".[test]"
	touch $@

EXTRAS_test = [test-report,lint]
EXTRAS_bench = [bench]
EXTRAS_control = [coco,control]
EXTRAS_docs = [docs]
EXTRAS_evotorch = [bench-torch]
EXTRAS_gymnax = [bench-gymnax]
EXTRAS_neat = [bench-neat]
EXTRAS_physics = [test-physics]
EXTRAS_torch = [test-torch]

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	touch $@
