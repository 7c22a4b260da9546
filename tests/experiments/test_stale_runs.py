"""No stored run outlives an edit to the user's code, and none is redone for nothing."""

import dataclasses
import importlib
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pydantic
import pytest

import edits
from neuroevo import InputError
from neuroevo_experiments import Study, StudyResults
from neuroevo_experiments._cli import main
from neuroevo_experiments._code import origins, syntax
from neuroevo_experiments._results.record import Record

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore:.*Overriding environment"),
    pytest.mark.filterwarnings("ignore:A class named"),
]
FIXTURES = Path(__file__).parents[1] / "fixtures"
SCRIPT = """
from neuroevo_experiments import Study
SEEDS = 1
study = Study(seeds=SEEDS, budget=30, task=[{"problem": task}], strategy={"PSO": "pso"})
results = study.run(OUT, isolate=ISOLATE)
"""
OPTIMIZER = """
import logging, os
from pathlib import Path
from neuroevo_strategies import PSO

LOG, HERE, ALSO = logging.getLogger(__name__), Path(__file__).parent, os.path.dirname(__file__)
SEEN = []

class Mine(PSO):
    def __init__(self):
        super().__init__()
        self.log, self.folder = LOG, HERE

    def tell(self, genes, losses):
        LOG.debug(f"{len(genes):>{3}} in {HERE} and {ALSO!r}")
        SEEN.append(len(genes))
        super().tell(genes, losses * float((HERE / "sign.txt").read_text()) * 1)
"""


def study_file(folder, *modules):
    tasks = "".join(f'[[task]]\nname = "{x}"\nproblem = "{x}:task"\n' for x in modules)
    (folder / "s.toml").write_text(f'seeds = 1\nbudget = 30\nstrategy.PSO = "pso"\n{tasks}')
    return folder / "s.toml"


def stamps(folder):
    return {file.name: file.stat().st_mtime_ns for file in folder.glob("runs/*.npz")}


def losses(results):
    assert not results.omissions, results.tracebacks
    return results.runs["train_loss"].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("case", edits.CASES)
def test_an_edit_to_a_module_redoes_its_runs_without_a_replay(tmp_path, case, capsys):
    file, out = study_file(tmp_path, edits.write(tmp_path, case)), tmp_path / "out"
    assert losses(Study.load(file).run(out, isolate=False)) == [11]
    before = stamps(out)
    Study.load(file).run(out, isolate=False)
    assert stamps(out) == before
    edits.write(tmp_path, case, 12)
    assert losses(Study.load(file).run(out, isolate=False, progress=True)) == [12]
    assert "There was a change to" in capsys.readouterr().err


TALLIES = {
    "a counter": ("N = 0", "global N; N += 1"),
    "a pair": ("N, SEEN = 0, []", "global N; N += 1; SEEN.append(N)"),
    "a cache": ("D: dict = {}", "D[len(D)] = 1"),
    "a value that is made once": ("M = None", "global M; M = M or [1]"),
    "a log of two functions": ("L = []\ndef note(): L.append(1)", "L.append(2); note()"),
    "an enclosed counter": (
        "def make():\n    n = 0\n    def tick(): nonlocal n; n += 1\n    return tick\nf = make()",
        "f()",
    ),
}


@pytest.mark.parametrize("case", TALLIES)
def test_a_tally_or_a_cache_redoes_nothing_in_a_new_process(tmp_path, case):
    source = "{}\ndef value():\n    {}\n    return 11".format(*TALLIES[case])
    (tmp_path / "mine.py").write_text(edits.TASK + source)
    file, stored = study_file(tmp_path, "mine"), []
    for seeds in (2, 3):
        results = Study.load(file, seeds=seeds).run(tmp_path / "out", isolate=False)
        assert losses(results) == [11] * seeds
        stored.append(stamps(tmp_path / "out").items())
        del sys.modules["mine"]
    assert stored[0] < stored[1]


def test_a_variable_that_the_caller_sets_in_a_module_is_named(tmp_path):
    (tmp_path / "mine.py").write_text(edits.TASK + edits.returning("N", "N = 0"))
    file = study_file(tmp_path, "mine")
    Study.load(file).run(tmp_path / "out", isolate=False)
    sys.modules["mine"].N = 5
    results = Study.load(file).run(tmp_path / "out", isolate=False, reuse=True)
    assert "a change to mine:N." in results.messages[0]


def test_values_that_only_an_earlier_release_kept_redo_nothing(project):
    for file in project.glob("out/runs/*.npz"):
        record = Record.load(file)
        dataclasses.replace(record, code=record.code | {"name __main__:": "0" * 16}).save(file)
    assert redone(project) == 0


# In a script, no digest shows these.
BY_REPLAY = {"a class from DEAP's creator", "a dictionary's order", "a pydantic default", "by eval"}
if pydantic.VERSION.startswith("2.8."):  # With the oldest version, the digest shows the default.
    BY_REPLAY.remove("a pydantic default")


def script_results(path, out, isolate=False):
    names = {"OUT": out, "ISOLATE": isolate}
    return runpy.run_path(str(path), names, run_name="__main__")["results"]


@pytest.mark.slow
@pytest.mark.parametrize("case", edits.IN_ONE_FILE)
def test_in_a_script_an_edit_redoes_the_runs_but_more_seeds_do_not(tmp_path, case, capsys):
    ending = SCRIPT.replace("ISOLATE", "ISOLATE, progress=True")

    def results(number, seeds):
        script = tmp_path / f"{edits.write(tmp_path, case, number)}.py"
        script.write_text(
            f"# {seeds}\n" * seeds + script.read_text() + ending.replace("= 1", f"= {seeds}")
        )
        return losses(script_results(script, tmp_path / "out"))

    assert results(11, 1) == [11]
    before = stamps(tmp_path / "out")
    assert results(11, 2) == [11, 11]
    assert before.items() < stamps(tmp_path / "out").items()
    assert results(12, 2) == [12, 12]
    cause = "The task 'task' has changed." if case in BY_REPLAY else "There was a change to"
    assert cause in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("case", edits.IN_ONE_FILE)
def test_in_a_notebook_a_redefinition_redoes_the_runs(tmp_path, case):
    names = {"__name__": "notebook", "OUT": tmp_path, "ISOLATE": False}
    for number in (11, 12):
        exec(edits.TASK + edits.CASES[case][0].replace("11", str(number)) + SCRIPT, names)
        assert losses(names["results"]) == [number]


@pytest.mark.slow
@pytest.mark.parametrize("where", ["workers", "dask"])
def test_every_way_to_reach_code_works_in_workers_and_is_watched_there(tmp_path, where, request):
    options = {"jobs": 2} if where == "workers" else {"scheduler": request.getfixturevalue("dask")}
    folder, out = tmp_path / "project", tmp_path / "out"
    for number in (11, 12):
        modules = [edits.write(folder, case, number) for case in edits.CASES]
        file = study_file(folder, *modules)
        assert losses(Study.load(file).run(out, **options)) == [number] * len(modules)
    before = stamps(out)
    Study.load(file).run(out, **options)
    assert stamps(out) == before


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "mine.py").write_text(OPTIMIZER)
    (folder / "sign.txt").write_text("1")
    strategies = 'strategy = { Mine = "mine:Mine", GA = { kind = "ga", grid.sigma = [0.1, 1] } }'
    (folder / "s.toml").write_text(
        f'seeds = 2\nbudget = 60\ntask = [{{data = "iris"}}]\n{strategies}'
    )
    Study.load(folder / "s.toml").run(folder / "out")
    return folder


def redone(folder, *flags):
    sys.modules.pop("mine", None)  # Each command has a new process, in which SEEN is empty.
    before = stamps(folder / "out")
    words = ["study", str(folder / "s.toml"), "--out", str(folder / "out"), "--in-process", *flags]
    assert main(words) == 0
    return len(stamps(folder / "out").items() - before.items())


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("class Mine(PSO):", '# Mine.\n\n\nclass Mine(PSO):  # A swarm.\n    """A swarm."""'),
        ("losses):", 'losses):\n        """Tell it."""'),
        ("import logging", '"""A module."""\nimport logging'),
        (
            '(genes, losses * float((HERE / "sign.txt")',
            # Python 3.13 fuses two loads on one line, so a break between them counts until the
            # module is imported again.
            "(\n genes, losses\n * float((HERE / 'sign.txt')",
        ),
        ("* 1)\n", "* 1)\nif __name__ == '__main__':\n    print(Mine())\n"),
    ],
    ids=["comments", "a docstring", "the module's docstring", "layout", "a main block"],
)
def test_a_harmless_edit_redoes_nothing(project, old, new):
    edit(project / "mine.py", old, new)
    assert redone(project) == 0


def test_a_moved_folder_redoes_nothing_and_a_copy_follows_its_own_files(project):
    copy = shutil.copytree(project, project.parent / "elsewhere/deeper")
    assert redone(copy) == 0
    (copy / "sign.txt").write_text("2")
    assert (redone(copy), redone(project)) == (2, 0)


def test_an_edit_is_named_and_spares_the_other_strategies_and_can_be_undone(project, capsys):
    before = stamps(project / "out")
    edit(project / "mine.py", "* 1)", "* 2)")
    assert redone(project) == 2
    assert "a change to module mine. Redoing 2 runs." in capsys.readouterr().err
    edit(project / "mine.py", "* 2)", "* 1)")
    redone(project)
    assert stamps(project / "out") == before


def test_reuse_keeps_stale_runs_once_and_says_so(project):
    edit(project / "mine.py", "* 1)", "* 2)")
    assert redone(project, "--reuse") == 0
    (note,) = StudyResults.load(project / "out").messages
    assert note == "There was a change to module mine. 2 runs were kept by --reuse."
    assert redone(project) == 2
    assert StudyResults.load(project / "out").messages == []


def test_redo_takes_a_strategy_a_grid_or_a_task(project):
    counts = [redone(project, "--redo", label) for label in ("Mine", "GA sigma=1", "GA", "iris")]
    assert counts == [2, 2, 4, 6]
    with pytest.raises(InputError, match="Did you mean 'Mine'"):
        Study.load(project / "s.toml").run(project / "out", redo="mine")


def test_a_study_that_is_stopped_reports_no_stale_run(project):
    edit(project / "mine.py", "SEEN.append(len(genes))", "raise KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        Study.load(project / "s.toml").run(project / "out")
    assert StudyResults.load(project / "out").omissions == ["2 runs are not done yet."]


@pytest.mark.parametrize(
    "options", [{"isolate": False}, pytest.param({"jobs": 2}, marks=pytest.mark.slow)]
)
def test_studies_whose_modules_share_names_each_run_their_own(tmp_path, options):
    studies = []
    for number in (11, 12):
        folder = tmp_path / str(number)
        modules = [edits.write(folder, case, number) for case in edits.IN_OTHER_FILES]
        studies.append(Study.load(study_file(folder, *modules)))
    for study, number in zip(studies, (11, 12), strict=True):
        found = dict(zip(edits.IN_OTHER_FILES, losses(study.run(**options)), strict=True))
        assert found == dict.fromkeys(found, number)


@pytest.mark.parametrize("isolate", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_code_in_memory_is_what_runs_and_what_counts(tmp_path, monkeypatch, isolate):
    def loss():
        study = Study(seeds=1, budget=30, task=[{"problem": mine.task}], strategy={"a": "pso"})
        return losses(study.run(tmp_path / "out", isolate=isolate))[0]

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "held.py").write_text(edits.TASK + edits.returning("N + 1", "N = 10"))
    mine = importlib.import_module("held")
    mine.N = 20
    assert loss() == 21
    edit(tmp_path / "held.py", "N + 1", "N + 2")
    assert loss() == 21
    importlib.reload(mine)
    assert loss() == 12


def test_a_variable_that_changes_before_the_run_counts_as_the_run_sees_it(tmp_path):
    names = {"__name__": "notebook"}
    exec(edits.TASK + edits.returning("N", "N = 11"), names)
    keys = {
        "seeds": 1,
        "budget": 30,
        "task": [{"problem": names["task"]}],
        "strategy": {"a": "pso"},
    }
    study, names["N"] = Study(**keys), 12
    assert losses(study.run(tmp_path, isolate=False)) == [12]
    names["N"] = 11
    assert losses(Study(**keys).run(tmp_path, isolate=False)) == [11]


@pytest.mark.slow
def test_a_scripts_changes_to_a_module_reach_the_workers(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "config.py").write_text("N = 0\nclass A:\n    n = 0")
    before = (
        "import config, types",
        "config.N, config.A.n = 1, 10",
        "x = types.SimpleNamespace(c=config)",
    )
    (tmp_path / "s.py").write_text(
        edits.TASK + edits.returning("x.c.N + x.c.A.n", *before) + SCRIPT
    )
    assert losses(script_results(tmp_path / "s.py", None, isolate=True)) == [11]


def test_editing_only_what_a_script_gives_its_study_redoes_nothing(tmp_path):
    def stored(seeds, imports, strategy, after):
        (tmp_path / "s.py").write_text(f"""{edits.TASK}
from neuroevo_experiments import Study
from neuroevo_strategies import {imports}
N, SEEDS = 11, {seeds}
def value(): return N
class Mine(PSO): pass
strategy = {{"Mine": Mine(), {strategy}}}
def main():
    keys = dict(seeds=SEEDS, budget=60, task=[{{"problem": task}}], strategy=strategy)
    return Study(**keys).run(OUT, isolate=False)
results = main()
{after}""")
        script_results(tmp_path / "s.py", tmp_path)
        return stamps(tmp_path).items()

    assert stored(1, "PSO", "", "") < stored(2, "GA, PSO", '"GA": GA()', "print(value()); value()")


@pytest.mark.parametrize("change", ["a new file", "a link"])
def test_a_folders_files_and_a_links_target_count(tmp_path, change):
    (data := tmp_path / "data").mkdir()
    (data / "first").write_text("1")
    (tmp_path / "second").write_text("2")
    (data / "link").symlink_to(data / "first")
    value = "sum(int(x.read_text()) for x in Path(__file__).with_name('data').glob('*'))"
    (tmp_path / "mine.py").write_text(
        edits.TASK + edits.returning(value, "from pathlib import Path")
    )
    file = study_file(tmp_path, "mine")
    assert losses(Study.load(file).run(tmp_path / "out", isolate=False)) == [2]
    if change == "a link":
        (data / "link").unlink()
        (data / "link").symlink_to(tmp_path / "second")
    else:
        (data / "third").write_text("1")
    assert losses(Study.load(file).run(tmp_path / "out", isolate=False)) == [3]


def test_a_file_counts_as_it_was_when_the_run_read_it(tmp_path):
    loader = "@functools.cache\ndef get(): return Path(__file__).with_name('n.txt').read_text()"
    source = edits.returning("get()", "import functools", "from pathlib import Path", loader)
    (tmp_path / "mine.py").write_text(edits.TASK + source)
    (tmp_path / "n.txt").write_text("11")
    study = Study.load(file := study_file(tmp_path, "mine"))
    study.run(isolate=False)
    (tmp_path / "n.txt").write_text("12")
    assert losses(study.run(tmp_path / "out", isolate=False)) == [11]
    del sys.modules["mine"]
    assert losses(Study.load(file).run(tmp_path / "out", isolate=False)) == [12]


def test_an_edit_while_a_study_waits_changes_nothing_in_it(tmp_path):
    file = study_file(tmp_path, edits.write(tmp_path, "a module named at run time"))
    study = Study.load(file)
    edits.write(tmp_path, "a module named at run time", 12)
    assert losses(study.run(tmp_path / "out", isolate=False)) == [11]
    assert losses(Study.load(file).run(tmp_path / "out", isolate=False)) == [12]


def test_operators_that_differ_only_in_their_code_share_no_runs():
    from neuroevo_strategies import PSO

    swarms = {"slow": PSO(), "fast": PSO()}
    rules = lambda swarm, leader, rng: 0.1 * (leader - swarm.positions), lambda swarm, leader, rng: 0.9 * (leader - swarm.positions)  # fmt: skip  # noqa: E501
    for swarm, rule in zip(swarms.values(), rules, strict=True):
        swarm.register("velocity", rule)
    runs = Study(seeds=1, budget=150, task=[{"data": "iris"}], strategy=swarms).run().runs
    assert runs["train_loss"].nunique() == 2


@pytest.mark.parametrize(
    "source",
    [
        "a, b = lambda: 11, lambda: 12",
        "def make(n): return lambda: n\na, b = make(11), make(12)",
        "def make(n):\n    class A:\n        def __float__(self): return n\n    return A\n"
        "a, b = make(11.0), make(12.0)",
        "import functools as f\na, b = f.cache(lambda: 11), f.cache(lambda: 12)",
    ],
    ids=["lambdas", "closures", "local classes", "decorated lambdas"],
)
def test_a_modules_functions_that_share_a_name_share_no_runs(tmp_path, monkeypatch, source):
    task = edits.TASK.replace("(seed)", "(seed, value)")
    (tmp_path / "twins.py").write_text(task + source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "twins", raising=False)
    twins = importlib.import_module("twins")
    tasks = [
        {"name": name, "problem": twins.task, "problem_options": {"value": getattr(twins, name)}}
        for name in "ab"
    ]
    study = Study(seeds=1, budget=30, task=tasks, strategy={"a": "pso"})
    assert losses(study.run(tmp_path / "out", isolate=False)) == [11, 12]


def test_a_log_that_a_run_writes_and_reads_redoes_nothing(tmp_path):
    source = """
from pathlib import Path
def value():
    with (log := Path(__file__).with_name("log.txt")).open("a") as file:
        file.write("called")
    return 11 * bool(log.read_text())"""
    (tmp_path / "mine.py").write_text(edits.TASK + source)
    file, stored = study_file(tmp_path, "mine"), []
    for _ in range(2):
        assert losses(Study.load(file).run(tmp_path / "out", isolate=False)) == [11]
        stored.append(stamps(tmp_path / "out"))
    assert stored[0] == stored[1]


def test_a_library_is_not_the_users_wherever_it_is_installed(tmp_path):
    for name, origin in (("theirs", {}), ("ours", {"dir_info": {}})):
        (record := tmp_path / f"target/{name}-1.dist-info").mkdir(parents=True)
        (record / "RECORD").write_text(f"{name}/__init__.py,,\n")
        (record / "direct_url.json").write_text(json.dumps(origin))
    files = ["target/theirs/a.py", "x/site-packages/numpy/a.py", "target/ours/a.py", "target/a.py"]
    assert [origins.is_users_file(tmp_path / x) for x in files] == [False, False, True, True]


def test_a_sources_digest_is_the_same_in_every_python():
    """The project's checks run this on each version."""
    source = OPTIMIZER + SCRIPT + "@a\nclass B(c, d=1):\n    async def e(f, /, *g): u'h' f'{i}' ''"
    assert syntax.parsed(source.encode()).digest == "ff92ea1bbe97d1d0"


def test_runs_of_own_code_from_the_first_release_are_redone_with_a_message(tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / "0.1.0/own-code", tmp_path / "project")
    old = StudyResults.load(folder / "out")
    assert (len(old.finished), len(old.networks)) == (4, 4)
    assert redone(folder) == 2
    assert "Ignoring 2 stored runs" in capsys.readouterr().err


@pytest.mark.slow
def test_a_script_sends_all_its_own_code_to_a_worker(tmp_path):
    cases = (
        "under compiled",
        "a subclass that is looked up",
        "under a cache",
        "a class from DEAP's creator",
        "a registered environment",
    )
    parts = [edits.CASES[x][0] for x in cases]
    source = "".join(
        x.replace("get", f"get{k}").replace("value", f"value{k}") + "\n"
        for k, x in enumerate(parts)
    )
    source = (
        edits.TASK.replace("value()", "value0() + value1() + value2() + value3() + value4()")
        + source
    )
    (tmp_path / "script.py").write_text(
        f"OUT = ISOLATE = None\n{source}{SCRIPT}print(results.runs['train_loss'][0], "
        "results.omissions)"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, env=os.environ
    )
    complaints = [line for line in done.stderr.splitlines() if "is compiling" not in line]
    assert (done.stdout, complaints) == ("55.0 []\n", [])
