import re
import runpy
from pathlib import Path

import pytest

from gcc import output_of
from neuroevo_experiments import Study, StudyResults

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "experiments/examples"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDING_EXTRAS = "torch.md", "large-models.md", "mujoco.md"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_exist_and_its_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    if page.name in NEEDING_EXTRAS:  # tests/modules and test_robot.py run their examples.
        return
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in re.findall(r"```(python|toml)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif "[[task]]" in code:
            Path("study.toml").write_text(code)
            assert Study.load("study.toml").seeds
    for code in re.findall(r'```c\n([^`]*"cart.c"[^`]*)```', text):  # It drives a cart to 0.
        Path("main.c").write_text(code)
        assert abs(float(output_of(Path("main.c")))) < 0.05


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("own_*.py")), ids=lambda path: path.name)
def test_an_example_learns_its_task(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(script, run_name="__main__")
    assert float(capsys.readouterr().out.removeprefix("loss")) < 0.03
    assert Path(f"{script.stem}.png").exists()


@pytest.mark.slow
def test_the_tuned_example_is_short_and_ends_in_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(script := EXAMPLES / "tuned_study.py", run_name="__main__")
    results = StudyResults.load("out")
    assert len(script.read_text().splitlines()) <= 40
    assert (len(results.finished), results.tuning["chosen"].sum()) == (4 * 12, 4)
    assert f"{results.verdict.best} is best" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_example_study_finds_its_optimizer():
    results = Study.load(EXAMPLES / "own_study.toml", seeds=1).run()
    assert len(results.finished) == 4


def test_the_gallery_has_every_example():
    gallery = (ROOT / "docs/gallery.md").read_text(encoding="utf-8")
    assert [script.name for script in EXAMPLES.glob("*.py") if script.name not in gallery] == []
