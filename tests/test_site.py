"""The site's generated parts. `make docs` builds the whole of it, strictly."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest
from markdown import markdown

from certmetric import RLMM, problems

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def pages():
    reference = runpy.run_path(DOCS / "_site" / "api_pages.py")["Reference"]()
    return {
        module.__name__: markdown(reference.page(module), extensions=["extra"])
        for module in reference.modules
    }


def test_every_public_name_is_described(pages):
    assert {"certmetric", "certmetric.terms", "certmetric.testing"} <= pages.keys()
    assert "certmetric.files" not in pages
    for name, page in pages.items():
        for export in import_module(name).__all__:
            if f"{name}.{export}" in pages:
                continue
            row = rf'<td><a href="([\w.]+)\.md#([\w.]+)"><code>{export}</code></a></td>\n<td>\S'
            home, anchor = re.search(row + r"(?!/td>)", page).groups()
            assert f'<h2 id="{anchor}">' in pages[home]


def test_formulas_and_choices_in_docstrings_stay_text(pages):
    assert not any("<em>" in page for page in pages.values())
    assert "λ‖A‖²_F + Σ_pairs [b − y(1 − d)]₊" in problems.rlmm.__doc__
    assert "λ‖A‖²_F + Σ_pairs [b − y(1 − d)]₊" in pages["certmetric.problems"]
    assert '<code>cone</code> : {"simplex", "free", "psd"}' in pages["certmetric.terms"]


def test_what_all_estimators_share_is_described_once(pages):
    shared = "The proven relative gap to reach."
    assert shared in RLMM.__doc__
    assert shared in pages["certmetric"].partition('id="certmetric.MetricLearner"')[2]
    assert shared not in pages["certmetric"].partition('id="certmetric.RLMM"')[2].split("<h2")[0]
    assert 'id="certmetric.MetricLearner.fit"' in pages["certmetric"]


def test_the_pictures_band_closes():
    figure = runpy.run_path(DOCS / "draw_picture.py")["draw"]()
    upper, lower = (line.get_ydata() for line in figure.axes[2].lines)
    assert lower.max() <= upper.min()
    assert upper[0] - lower[0] > 0.1 * upper[-1]
    assert upper[-1] - lower[-1] <= 1e-3 * upper[-1]
