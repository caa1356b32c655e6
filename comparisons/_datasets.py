"""The named data sets: bundled with scikit-learn, made by a rule, in a folder, or on OpenML."""

import itertools
import os
import socket
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FOLDER_VARIABLE = "CERTMETRIC_DATA"
ISOLET = tuple(f"isolet{group}" for group in range(1, 6))

_TIMEOUT_SECONDS = 30.0
_BUNDLED = ("wine", "iris", "digits")
_OPENML_IDS = {
    "breast-cancer": 15,
    "glass": 41,
    **dict.fromkeys(ISOLET, 300),
    "letter": 6,
    "vehicle": 54,
    "segment": 36,
    "ionosphere": 59,
    "sonar": 40,
    "optdigits": 28,
}
# A speaker group has 60 recordings of each letter, but for these: {letter: recordings}.
_ISOLET_SHORT: dict[str, dict[int, int]] = {"isolet4": {6: 58}, "isolet5": {13: 59}}

DATASET_NAMES: tuple[str, ...] = (*_BUNDLED, "balance-scale", *_OPENML_IDS)


class Dataset(NamedTuple):
    """Rows of shape (n, d), their n labels as text, and the d features' names."""

    X: NDArray[np.float64]
    y: NDArray[np.str_]
    feature_names: tuple[str, ...]


def load_dataset(name: str) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    """Load a named data set.

    wine, iris, digits and balance-scale need no download. The others come from the folder that
    the environment variable ``CERTMETRIC_DATA`` names, or else from OpenML.

    Parameters
    ----------
    name : str
        One of `DATASET_NAMES`.

    Returns
    -------
    X : ndarray of shape (n_rows, n_features)
        The features, not scaled.
    y : ndarray of shape (n_rows,)
        The labels, as text.

    Raises
    ------
    OSError
        If the data are not in the folder and cannot be downloaded.
    """
    dataset = read_dataset(name)
    return dataset.X, dataset.y


def read_dataset(name: str) -> Dataset:
    """Load a named data set with its features' names."""
    if name not in DATASET_NAMES:
        raise ValueError(f"name must be one of {', '.join(DATASET_NAMES)}, not {name!r}")
    if name in _BUNDLED:
        return _bundled(name)
    if name == "balance-scale":
        return _balance_scale()
    folder = os.environ.get(FOLDER_VARIABLE)
    for suffix in (".csv", ".npz") if folder else ():
        if (path := Path(folder or "", name + suffix).expanduser()).exists():
            return _cleaned(name, _from_file(path))
    downloaded = _cleaned(name, _from_openml(name))
    return _speaker_group(name, downloaded) if name in ISOLET else downloaded


def _dataset(X: Any, y: Any, feature_names: Any) -> Dataset:
    names = tuple(str(name) for name in feature_names)
    return Dataset(np.asarray(X, dtype=np.float64), np.asarray(y).astype(str), names)


def _bundled(name: str) -> Dataset:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    return _dataset(bunch.data, bunch.target_names[bunch.target], bunch.feature_names)


def _balance_scale() -> Dataset:
    """Every way to load a balance, labelled by the side with the greater weight × distance."""
    X = np.array(list(itertools.product(range(1, 6), repeat=4)))
    tilt = np.sign(X[:, 0] * X[:, 1] - X[:, 2] * X[:, 3])
    names = ("left_weight", "left_distance", "right_weight", "right_distance")
    return _dataset(X, np.array(["R", "B", "L"])[tilt + 1], names)


def _from_file(path: Path) -> Dataset:
    from certmetric.files import read_table

    table = read_table(path, label="last" if path.suffix == ".csv" else None, missing="drop")
    if (table.codes < 0).any():
        raise ValueError(f"{path}: every row of a named data set needs a label")
    return _dataset(table.features, table.labels, table.feature_names)


def _from_openml(name: str) -> Dataset:
    from http.client import HTTPException

    from sklearn.datasets import fetch_openml, get_data_home

    # scikit-learn takes no timeout, so only the default of all sockets can end a silent server.
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(timeout or _TIMEOUT_SECONDS)
    try:
        with warnings.catch_warnings():
            # The errors below say all that scikit-learn's notices of a retry would.
            warnings.filterwarnings("ignore", message="A network error occurred|Invalid cache")
            bunch = fetch_openml(data_id=_OPENML_IDS[name], as_frame=False, n_retries=1)
        return _dataset(bunch.data, bunch.target, bunch.feature_names)
    except (OSError, HTTPException) as error:
        raise OSError(_where_to_put(name, str(error))) from None
    except Exception as error:  # scikit-learn takes a reply apart without checking it.
        cache = Path(get_data_home(), "openml")
        cause = f"an unexpected reply, which may be cached in {cache}: {error!r}"
        raise OSError(_where_to_put(name, cause)) from None
    finally:
        socket.setdefaulttimeout(timeout)


def _cleaned(name: str, dataset: Dataset) -> Dataset:
    """Drop incomplete rows, Ionosphere's constant column, and the marks round Isolet's labels."""
    X, y, names = dataset
    y = np.char.strip(y, "'.") if name in ISOLET else y
    rows = np.isfinite(X).all(axis=1)
    columns = np.ptp(X[rows], axis=0) > 0 if name == "ionosphere" else np.ones(X.shape[1], bool)
    return _dataset(X[np.ix_(rows, columns)], y[rows], np.array(names)[columns])


def _where_to_put(name: str, cause: str) -> str:
    file = (
        f"{name}.npz (arrays X and y of speaker group {name[-1]})"
        if name in ISOLET
        else f"{name}.csv (a header, then rows with the label last)"
    )
    folder = os.environ.get(FOLDER_VARIABLE)
    place = (
        f"{folder}, the folder that {FOLDER_VARIABLE} names"
        if folder
        else f"a folder, and set {FOLDER_VARIABLE} to that folder"
    )
    return (
        f"{name} could not be downloaded from OpenML, where its id is {_OPENML_IDS[name]} "
        f"({cause}). Put {file} in {place}."
    )


def _isolet_counts(name: str) -> dict[str, int]:
    return {str(letter): _ISOLET_SHORT.get(name, {}).get(letter, 60) for letter in range(1, 27)}


def _speaker_group(name: str, everyone: Dataset) -> Dataset:
    """Cut one group out of OpenML's copy, which should hold the five one after another."""
    ends = np.cumsum([0, *(sum(_isolet_counts(group).values()) for group in ISOLET)])
    rows = slice(ends[ISOLET.index(name)], ends[ISOLET.index(name) + 1])
    letters, counts = np.unique(everyone.y[rows], return_counts=True)
    if dict(zip(letters.tolist(), counts.tolist(), strict=True)) != _isolet_counts(name):
        warnings.warn(
            f"rows {rows.start + 1} to {rows.stop} of OpenML's Isolet do not have the class counts "
            f"of {name}, so they may mix speaker groups; put {name}.npz in the folder that "
            f"{FOLDER_VARIABLE} names",
            stacklevel=4,
        )
    return Dataset(everyone.X[rows], everyone.y[rows], everyone.feature_names)
