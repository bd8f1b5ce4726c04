"""The manual agrees with the product."""

import re

import pytest

from docs.generate import generated
from tests.choices import OWN_MODEL
from tests.shared import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def test_generated_files_are_current():
    files = generated()
    assert set((REPOSITORY / "stan/models").iterdir()) <= set(files)
    for path, text in files.items():
        assert path.read_text(encoding="utf-8") == text, f"{path} is out of date: run make docs"


def test_every_setting_is_described():
    assert "|  |\n" not in (REPOSITORY / "docs/study-file.md").read_text(encoding="utf-8")


def test_the_worked_example_is_the_tested_one():
    code = (REPOSITORY / OWN_MODEL).read_text().partition("\n\n")[2]
    assert code in (REPOSITORY / "docs/own-models.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text(encoding="utf-8")
