import re
from pathlib import Path

import pytest

from neuroevo_experiments import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_exist_and_its_examples_run(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in re.findall(r"```(python|toml)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif "[[task]]" in code:
            Path("study.toml").write_text(code)
            assert Study.load("study.toml").seeds
