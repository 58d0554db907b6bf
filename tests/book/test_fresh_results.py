"""A build's results against the committed ones. Runs with `--built DIR`, as `make check` does."""

import pandas as pd
import pytest

from lamelkit.book import chapter_names
from lamelkit.datasets import SOURCES
from lamelkit.results import EPISODE

# Means are compared, because a near-tie between two α can flip a single episode on another machine.
TOLERANCE = 0.02


@pytest.mark.parametrize("name", chapter_names())
def test_no_mean_result_has_moved(name, request):
    fresh = pd.read_csv(request.config.getoption("--built") / "results" / f"{name}.csv")
    expected = pd.read_csv(SOURCES / "data" / "results" / f"{name}.csv")
    pd.testing.assert_frame_equal(fresh[EPISODE], expected[EPISODE])
    scores = [column for column in ("mae", "rmse", "coverage90") if column in expected]
    for kept in ("target", "shots"):
        now, before = (
            table.groupby(["dataset", "method", "molecules", kept])[scores].mean() for table in (fresh, expected)
        )
        moved = (now / before - 1).abs().max(axis=1).loc[lambda change: change > TOLERANCE]
        assert moved.empty, f"These means moved by more than {TOLERANCE:.0%}:\n{moved}"
        assert now.isna().equals(before.isna())
