import base64
import csv
import json
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numba
import numpy as np
import pytest
from markdown_it import MarkdownIt
from sklearn.decomposition import PCA

from certmetric import fast
from certmetric.comparisons import Method, compare, load_dataset
from certmetric.comparisons._engine import illustrate, progress
from certmetric.comparisons._reports import plots

DATA_NAME = "=1+1 <i>my</i> 100% data_set"
METHOD_NAME = r"[/b] $\x$ a|b & *c* #{~^}"
LABELS = ["<script>one()</script>", r"_$\frac$", "日本語"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())

    def figures(self):
        images = [link.partition(",")[2] for link in self.links if link.startswith("data:")]
        trees = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
        return [[text.strip() for text in tree.itertext()] for tree in trees]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    methods = ["euclidean", "rlmm", Method(METHOD_NAME, PCA(), {"n_components": [1, 2]})]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(illustrate, "TRACE_SECONDS", 0.05)
        X, y = load_dataset("iris")[0], np.repeat(LABELS, 50)
        result = compare(
            X, y, methods=methods, name=DATA_NAME, splits=2, seed=np.int64(7), out=folder
        )
    return folder, result


def read(written, name):
    return (written[0] / name).read_text(encoding="utf-8-sig")


def test_runs_csv_has_a_row_for_each_method_and_split(written):
    rows = list(csv.DictReader(read(written, "runs.csv").splitlines()))
    required = "dataset method split accuracy objective lower_bound gap status seconds params"
    assert set(required.split()) <= set(rows[0])
    assert [(row["method"], row["split"]) for row in rows] == [
        (method, split) for method in ("euclidean", "rlmm", METHOD_NAME) for split in "01"
    ]
    assert {row["dataset"] for row in rows} == {f"'{DATA_NAME}"}
    assert [float(row["accuracy"]) for row in rows] == list(written[1].runs.accuracy)
    assert float(rows[2]["lower_bound"]) <= float(rows[2]["objective"])
    assert set(json.loads(rows[2]["params"])) == {"reg", "triplet_weight"}


def test_the_manifest_has_the_format_seed_and_versions(written):
    manifest = json.loads(read(written, "manifest.json"))
    assert (manifest["format"], manifest["version"]) == ("certmetric-results", 1)
    assert manifest["datasets"][DATA_NAME]["protocol"]["seed"] == 7
    assert manifest["versions"]["numpy"] == np.__version__


def test_the_report_stands_alone_and_keeps_text_as_text(written):
    page = Page(read(written, "report.html"))
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert not page.tags & {"script", "link", "i"}
    assert {DATA_NAME, METHOD_NAME, *LABELS} <= set(page.texts)
    assert "0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 1000, 10000" in page.texts


def test_the_report_has_its_three_kinds_of_figure(written):
    intervals, convergence, scatter = Page(read(written, "report.html")).figures()
    assert {"Euclidean", "RLMM", METHOD_NAME} <= set(intervals)
    assert {"gap", "seconds", *fast.solvers("rlmm")} <= set(convergence)
    assert {"before", "RLMM", METHOD_NAME} <= set(scatter)


def test_markdown_renders_names_as_they_are(written):
    page = Page(MarkdownIt().enable("table").render(read(written, "tables.md")))
    assert "table" in page.tags
    assert not page.tags & {"i", "em", "a"}
    assert METHOD_NAME in page.texts
    assert f"Metric learning on {DATA_NAME}" in page.texts


def test_the_terminal_shows_names_as_they_are(written):
    assert DATA_NAME in repr(written[1])
    assert METHOD_NAME in repr(written[1])


def test_latex_escapes_names(written):
    escaped = r"{[}/b{]} \$\textbackslash{}x\$ a\textbar{}b \& {*}c{*} \#\{\textasciitilde{}"
    assert escaped in read(written, "tables.tex")
    assert r"100\% data\_set" in read(written, "tables.tex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(written, tmp_path):
    command = ["pdflatex", "-interaction=nonstopmode", written[0] / "tables.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_the_time_remaining(iris, is_terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    monkeypatch.setattr(progress.Console, "is_terminal", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    compare(*iris, methods="euclidean", splits=2, progress=True)
    out, err = capsys.readouterr()
    assert (out, "about 0:00:00 left" in err) == ("", True)
    assert ("2/2" if is_terminal else "1 of 2 runs") in err


@pytest.mark.parametrize("axis", [0, 1], ids=["intervals", "curves"])
def test_a_plotted_interval_stays_within_the_scores_range(axis, iris):
    (cell,) = compare(*iris, methods="euclidean", splits=2)._study
    runs = [replace(cell.runs[0], scores={"accuracy": value}) for value in (0.5, 1.0)]
    cell = replace(cell, runs=tuple(runs))
    figure = plots.curves({"euclidean": {0.1: cell}}) if axis else plots.intervals([cell])
    (bar,) = figure.axes[0].collections[0].get_segments()
    assert bar[:, axis].tolist() == [0, 100]


@pytest.mark.parametrize("n_solves", [1, 2])
def test_a_trace_is_taken_again_only_after_a_kernel_was_compiled(monkeypatch, n_solves):
    calls = []

    def solve(problem, solver, *, time_limit):
        calls.append(time_limit)
        if len(calls) < n_solves:
            numba.njit(lambda: 0)()
        return len(calls)

    monkeypatch.setattr(fast, "solve", solve)
    assert illustrate._timed(None, "admm", 0.5) == n_solves
    assert calls == [0.5] * n_solves
