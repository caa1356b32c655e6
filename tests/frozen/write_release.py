"""Freezes the certmetric that is installed: python tests/frozen/write_release.py FOLDER.

Run it once for each release, on that release's commit. A folder's files are never replaced.
"""

import json
import pickle
import sys
import tempfile
import warnings
from pathlib import Path

import frozen_cases
import numpy as np
import pandas as pd
from public_surface import surface
from sklearn.model_selection import KFold

import certmetric
from certmetric.comparisons import compare
from certmetric.estimators import ESTIMATORS

RNG = np.random.default_rng(0)
CODES = np.repeat([0, 1, 2], 4)
ROWS = RNG.normal(size=(12, 3)) + 2 * np.eye(3)[CODES]
PAIRS = np.array([[0, 1], [4, 5], [8, 9], [2, 3], [0, 4], [5, 8], [1, 10], [6, 11]])
SIGNS = np.repeat([1, -1], 4)


def for_each_method():
    for name, cls in ESTIMATORS.items():
        model = cls(
            **({"bases": 8} if "cdml" in name else {"n_pairs": 8} if name == "itml" else {})
        )
        if model.semi_supervised:
            yield name, model.fit(ROWS, CODES, X_unlabeled=1.5 * ROWS[::3] + 0.1)
        else:
            yield name, model.fit(ROWS, CODES)


def fitted_in_other_ways():
    frame = pd.DataFrame(ROWS, columns=["length", "mass", "hue"])
    trees = pd.Series(np.array(["ash", "elm", "érable"])[CODES])
    wide, many = RNG.normal(size=(12, 14)) + CODES[:, None], np.arange(420) % 2
    triplets = [[0, 1, 4], [4, 5, 8], [8, 9, 0], [2, 3, 11]]
    c = certmetric
    return {
        "rlmm-frame": c.RLMM(n_components=2).set_output(transform="pandas").fit(frame, trees),
        "rlmm-pairs": c.RLMM().fit(ROWS[PAIRS], SIGNS > 0),
        "rlmm-cv": c.RLMM(reg=[0.1, 10.0], cv=2).fit(ROWS, CODES),
        "rlmm-reference": c.RLMM(solver="reference").fit(ROWS, CODES),
        "rlmm-wide": c.RLMM().fit(wide, CODES),
        "rdml-capped": c.RDML(max_trace=0.5).fit(ROWS, CODES),
        # Too many hinges to list, so that the multipliers are a rule.
        "rdml-rule": c.RDML(tol=1e-3).fit(RNG.normal(size=(420, 2)) + many[:, None], many),
        "cdml-psd": c.CDML(bases=ROWS[:8], cone="psd").fit(ROWS, CODES),
        "cdml-simplex": c.CDML(bases=8, cone="simplex").fit(ROWS, pairs=PAIRS, pair_labels=SIGNS),
        "lmnn-triplets": c.LMNN().fit(ROWS, triplets=triplets),
        "localrlmm-wide": c.LocalRLMM(n_rounds=1, n_neighbors=2).fit(wide, CODES),
        "itml-prior": c.ITML(prior=np.eye(3) + 0.5, bounds=(0.5, 2.0)).fit(ROWS[PAIRS], SIGNS),
        "rca-splitter": c.RCA(ridge="cv", cv=KFold(2, shuffle=True, random_state=0)).fit(
            ROWS, CODES
        ),
        "dca-chunks": c.DCA().fit(ROWS, chunks=CODES - 1),
    }.items()


def write_estimators(folder):
    for name, model in [*for_each_method(), *fitted_in_other_ways()]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "cv is a splitter")
            model.save(folder / "models" / f"{name}.npz")
        model.solution_.save(folder / "proofs" / f"{name}.npz")
        # What is formed on first use is pickled too.
        frozen_cases.pickle_answers(model)
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(model))
    (folder / "metric.pickle").write_bytes(
        pickle.dumps(certmetric.RCA().fit(ROWS, CODES).get_metric())
    )


def write_problems(folder):
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "rows.csv")
        labels = pd.Series(CODES, dtype="Int64").mask(np.arange(12) % 6 == 5)
        pd.DataFrame(ROWS / 3, columns=list("abc")).assign(label=labels).to_csv(data, index=False)
        for name in ESTIMATORS:
            more = ["--bases", 8] * ("cdml" in name) + ["--n-pairs", 8] * (name == "itml")
            for suffix in ("npz", "mat"):
                out = folder / "problems" / f"{name}.{suffix}"
                frozen_cases.command("export", data, "--method", name, *more, "--out", out)


def write_answers(folder):
    readers = {
        "models": lambda path: frozen_cases.model_answers(certmetric.load(path)),
        "pickles": lambda path: frozen_cases.pickle_answers(pickle.loads(path.read_bytes())),
        "proofs": frozen_cases.proof_answers,
        "problems": frozen_cases.problem_answers,
    }
    answers = {
        f"{kind}/{path.name}": read(path)
        for kind, read in readers.items()
        for path in sorted((folder / kind).iterdir())
    }
    answers["metric.pickle"] = pickle.loads((folder / "metric.pickle").read_bytes())(
        [0, 1, 2], [1, 0, 0]
    )
    write_json(folder / "answers.json", answers)


def write_json(path, entries):
    """Give each entry a line."""
    lines = ",\n".join(
        f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items()
    )
    path.write_text(f"{{\n{lines}\n}}\n")


def write_results(folder):
    data = RNG.normal(size=(36, 3)) + np.tile(2 * np.eye(3), (12, 1))
    np.save(folder / "compared.npy", data)
    settings = {"methods": ["euclidean", "rca"], "splits": 2, "train_fraction": 0.5}
    compare(data, np.arange(36) % 3, **settings, out=folder / "results")


if __name__ == "__main__":
    release = Path(sys.argv[1])
    if (release / "answers.json").exists():
        sys.exit(f"{release} is frozen")
    for kind in ("models", "pickles", "proofs", "problems"):
        (release / kind).mkdir(parents=True, exist_ok=True)
    write_json(release / "surface.json", surface())
    write_estimators(release)
    write_problems(release)
    write_results(release)
    write_answers(release)
