"""How far from optimal metric-learn's default LMNN and ITML stop. audit.md says how to run it."""

import argparse
import warnings

import numpy as np
from metric_learn import ITML, LMNN, Constraints
from metric_learn.constraints import wrap_pairs
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from certmetric import certify, problems
from certmetric.comparisons._datasets import load_dataset


def fit_lmnn(X, y, seed):
    """Return metric-learn's model, and the problem with the target neighbours that it chose."""
    model = LMNN(random_state=seed).fit(X, y)
    targets = model._select_targets(X, y)
    problem = problems.lmnn(X, y, n_neighbors=3, push_weight=0.5)
    if not np.array_equal(np.sort(targets).ravel(), problem.target_pairs[:, 1]):
        rows, rivals = np.nonzero(y[:, None] != y)
        triplets = [np.column_stack([rows, column[rows], rivals]) for column in targets.T]
        problem = problems.lmnn(X, triplets=np.vstack(triplets), push_weight=0.5)
    return model, problem


def fit_itml(X, y, seed):
    """Do what `ITML_Supervised` does, and pose the problem with its very pairs and bounds."""
    drawn = Constraints(y).positive_negative_pairs(20 * len(set(y)) ** 2, random_state=seed)
    points, signs = wrap_pairs(X, drawn)
    model = ITML(random_state=seed).fit(points, signs)
    pairs = np.vstack([np.column_stack(drawn[:2]), np.column_stack(drawn[2:])])
    return model, problems.itml(X, pairs=pairs, pair_labels=signs, bounds=model.bounds_)


def audit(fit, X, y, seed):
    """Return their gap, and 3-NN accuracy with their metric and ours."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        model, problem = fit(X, y, seed)
    certificate = certify(problem, factor=model.components_)
    if certificate.best.gap > 1e-6:
        raise RuntimeError(f"the optimum is not proven: {certificate.best}")
    accuracies = (
        KNeighborsClassifier(3).fit(X @ L.T, y).score(X_test @ L.T, y_test)
        for L in (model.components_, certificate.best.factor)
    )
    return certificate.gap, *accuracies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["wine", "sonar", "vehicle"])
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    print("| method | data | gap: median (range) | accuracy: theirs | at the optimum | change |")
    print("|---|---|---|---|---|---|")
    for method, fit in (("LMNN", fit_lmnn), ("ITML", fit_itml)):
        for name in options.data:
            X, labels = load_dataset(name)
            y = np.unique(labels, return_inverse=True)[1]
            gaps, theirs, ours = np.transpose([audit(fit, X, y, s) for s in range(options.splits)])
            change = 100 * (ours - theirs)
            error = change.std(ddof=1) / np.sqrt(len(change))
            spread = f"{gaps.min():.1e} to {gaps.max():.1e}"
            print(
                f"| {method} | {name} | {np.median(gaps):.1e} ({spread}) "
                f"| {theirs.mean():.1%} | {ours.mean():.1%} | {change.mean():+.1f} ± {error:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
