"""The user's own methods and objectives, as module:name."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io

from certmetric import fast
from certmetric.cli import main
from certmetric.comparisons import load_dataset

SOURCE = """
from sklearn.decomposition import PCA
from certmetric import CustomMetric, problems, terms as t
from certmetric.comparisons import Method

def Objective(X, y, reg=1.0, pull=0.5):
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    losses = [t.squared_hinge(near - pull), t.squared_hinge(1.5 - far)]
    return problems.compose(X, [*losses, t.frobenius(reg)])

def Threshold(X, y):
    b, M = t.scalar("b", 1, 10), t.metric("M")
    near, far = t.distance(t.same_class(y[::10]), metric=M), t.distance(t.other_class(y[::10]))
    losses = [t.hinge(1 + near - b), t.hinge(1 + b - far)]
    return problems.compose(X[::10], [*losses, t.frobenius(1.0), t.frobenius(1.0, metric=M)])

def broken(X, y):
    return 1 / 0

def nothing(X, y):
    return None

plane = PCA(2)
tuned = Method("Tuned", CustomMetric(Objective, scale=None, params={"pull": 0.1}),
               {"params__reg": [0.1, 10]})
number = 3
"""


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    (tmp_path / "my_paper.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    yield
    sys.modules.pop("my_paper", None)


def problem(name="Objective", **params):
    names = {}
    exec(SOURCE, names)
    return names[name](*load_dataset("iris"), **params)


def test_compare_takes_a_method_an_objective_and_a_transformer(capsys):
    methods = "my_paper:tuned,my_paper:Objective,my_paper:plane"
    assert main(["compare", "iris", "wine", "--methods", methods, "--splits", "1"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[3:6]] == ["Tuned", "Objective", "plane"]
    assert all(float(line.split()[2]) <= 1e-6 for line in lines[3:5])
    assert any(line.startswith("mean rank") for line in lines)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("my_paper:Objective", {}),
        ("./my_paper.py:Objective", {}),
        ("my_paper:tuned", {"pull": 0.1}),
    ],
)
def test_gap_judges_by_the_objective_with_its_parameters(method, params, capsys):
    np.save("A.npy", np.eye(4))
    options = ["--method", method, "--reg", "2", "--matrix", "A.npy", "--json"]
    assert main(["gap", "iris", *options]) == 0
    found = json.loads(capsys.readouterr().out)["objective"]
    assert found == pytest.approx(problem(reg=2, **params).objective(np.eye(4)))


def test_an_exported_objective_is_judged_without_its_module(tmp_path):
    assert main(["export", "iris", "--method", "my_paper:Objective", "--out", "p.npz"]) == 0
    assert main(["export", "--suite", "2", "--method", "my_paper:Objective", "--out", "suite"]) == 0
    assert len(list((tmp_path / "suite").iterdir())) == 2
    (tmp_path / "my_paper.py").unlink()
    np.save("A.npy", fast.solve(problem()).matrix)
    assert main(["gap", "p.npz", "--matrix", "A.npy", "--max-gap", "1e-5"]) == 0


@pytest.mark.parametrize("name", ["answer.npz", "answer.mat"])
def test_gap_reads_further_unknowns_by_their_names(name, capsys):
    def judged(**arrays):
        np.savez(name, **arrays) if name.endswith("npz") else scipy.io.savemat(name, arrays)
        options = ["--method", "my_paper:Threshold", "--max-gap", "1e-5", "--matrix", name]
        return main(["gap", "iris", *options]), capsys.readouterr().err

    best = fast.solve(problem("Threshold"))
    assert judged(A=best.matrix, **best.values)[0] == 0
    assert judged(A=best.matrix, M=best.values["M"], b=9.0)[0] == 1
    assert "there is no array 'b'" in judged(A=best.matrix, M=best.values["M"])[1]
    assert "there is no array 'A'" in judged(**best.values)[1]


def test_one_matrix_is_no_answer_where_there_are_further_unknowns(capsys):
    np.savetxt("A.csv", np.eye(4), delimiter=",")
    assert main(["gap", "iris", "--method", "my_paper:Threshold", "--matrix", "A.csv"]) == 2
    assert "an .npz or .mat file with the arrays A, M, b" in capsys.readouterr().err


def test_gaps_races_the_solvers_on_it():
    X, y = load_dataset("iris")
    pd.DataFrame(X[::10], columns=list("abcd")).assign(label=y[::10]).to_csv("few.csv", index=False)
    assert main(["gaps", "few.csv", "--method", "my_paper:Objective", "--time-limit", "1"]) == 0
    assert "optimal" in set(pd.read_csv("gaps/gaps.csv").status)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export iris --method absent:f", "No module named 'absent'"),
        ("export iris --method my_paper:absent", "has no attribute 'absent'"),
        ("export iris --method my_paper:", "cannot load my_paper:"),
        ("export iris --method my_paper:plane", "must be a function of X and y"),
        ("export iris --method my_paper:broken", "my_paper:broken raised ZeroDivisionError"),
        ("export iris --method my_paper:nothing", "must return a problem"),
        ("export iris --method my_paper:Objective --margin 1", "has no --margin; it takes --reg"),
        ("compare iris --methods my_paper:number", "is no Method, objective or transformer"),
    ],
)
def test_a_mistake_is_one_line(command, message, capsys):
    assert main([*command.split(), "--out", "p.npz"]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
