import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn import metrics

import lamelkit as lk
from lamelkit import episodes, results, support


def test_a_row_is_the_episode_done_by_hand(table):
    row = lk.sweep(table, ["lamel"], ["c"], [12], [3], n_jobs=1).iloc[0]
    split, test = lk.make_split(table, "c", 3)
    model = lk.LAMeL(lk.fit_support(split.support, paper=True)).fit(*split.shots(12))
    pair = test.values, model.predict(table.molecules[test.rows])
    scores = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    assert [row.mae, row.rmse, row.r2] == pytest.approx([score(*pair) for score in scores])


def test_each_support_model_is_fitted_once(table, monkeypatch):
    fitted, real = [], support._fit

    def counting(molecules, tasks, paper):
        fitted.extend(task.values.tobytes() for task in tasks.values())
        return real(molecules, tasks, paper)

    monkeypatch.setattr(support, "_fit", counting)
    assert len(lk.sweep(table, shots=[5, 10], seeds=range(3), n_jobs=1)) == 6 * 2 * 2 * 3
    # A task is split by seed + its place among the others, of which it has two, or one at an end.
    assert len(fitted) == len(set(fitted)) == 4 * 4 + 2 * 3


@pytest.mark.parametrize("new", [False, True])
def test_only_new_molecules_are_absent_from_the_support(table, new):
    split, test = lk.make_split(table, "a", 0, new_molecules=new)
    assert "a" not in split.support.tasks
    assert not set(test.rows) & set(split.pool.rows)
    assert split.support.to_frame().index.isin(table.molecules.smiles[test.rows]).any() != new


def test_too_many_shots_are_refused(table):
    with pytest.raises(ValueError, match="training rows, not 999"):
        lk.sweep(table, ["mean"], ["a"], [999], [0], ridge_models=False, n_jobs=1)


def test_processes_and_a_dask_cluster_give_the_serial_results(table):
    def run(n_jobs):
        found = lk.sweep(table, episodes.METHODS, ["a", "b"], [5, 10], range(2), n_jobs=n_jobs)
        return found.drop(columns="seconds")

    serial = run(1)
    pd.testing.assert_frame_equal(run(2), serial)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(run(-1), serial)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


def test_paired_differences_by_hand():
    mae = [1.0, 2.0, 3.0, 1.5, 2.6, 3.7]
    rows = pd.DataFrame({"method": list("aaabbb"), "seed": [0, 1, 2] * 2, "shots": 5, "mae": mae})
    found = results.paired(rows, "a", "b").loc[5]
    assert (found.difference, found.se) == pytest.approx((-0.6, 0.1 / np.sqrt(3)))
    assert (found.verdict, results.paired(rows, "b", "a").verdict[5]) == ("better", "worse")
