import re
import shutil

import pytest

from tests.servers import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_the_python_examples_run_in_order(tmp_path, monkeypatch, on_ray):
    shutil.copytree(REPOSITORY / "jobs", tmp_path / "jobs")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL
    ):
        exec(example, names)
    assert names["result"].made == names["table"].num_rows == 8
    assert [row[0] for row in names["by_strength"]] == [0.5, 1]
    assert names["augmented"].shape == names["stylized"].shape
    assert [row["image"].shape for row in names["rows"]] == [(64, 64, 3)] * 4
    assert names["by_style"].tolist() == [sum(names["table"]["bytes"].to_pylist())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
