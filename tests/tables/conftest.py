import numpy as np
import pandas as pd
import pytest


def draw(n, seed):
    """The price follows the size, the town and the season. The other columns are noise."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.normal(100, 20, n).round(2),
            "town": rng.choice(["Aue", "Bad Ems", "Celle"], n),
            "sold": pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3000, n), "D"),
            "noise": rng.normal(size=n).round(4),
            "garden": rng.random(n) < 0.5,
            "grade": pd.Categorical(rng.integers(1, 4, n)),
        }
    )
    season = np.cos(2 * np.pi * frame["sold"].dt.day_of_year / 365)
    price = (frame["size"] + 40 * (frame["town"] == "Celle") + 15 * season).to_numpy()
    frame.loc[rng.random(n) < 0.1, "noise"] = np.nan
    frame.loc[rng.random(n) < 0.03, "town"] = None
    return frame, np.where(price > 113, "dear", "cheap"), price


@pytest.fixture
def houses():
    return draw(200, 0)


@pytest.fixture
def new_houses():
    return draw(200, 1)
