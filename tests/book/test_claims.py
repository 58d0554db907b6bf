"""What the pages say about the results, checked on the committed results or, with `--built`, fresh ones."""

import re

import nbformat
import pandas as pd
import pytest

from lamelkit.datasets import SOURCES
from lamelkit.results import beside_paper, means, paired

ORGANIC = ["acetone", "methyl acetate", "toluene"]
SHOTS = [5, 10, 20, 50, 100]


@pytest.fixture(scope="module")
def load(request):
    folder = (request.config.getoption("--built") or SOURCES / "data") / "results"

    def read(*chapters, where="seed >= 0"):
        return pd.concat(pd.read_csv(folder / f"{name}.csv") for name in chapters).query(where)

    return read


@pytest.fixture(scope="module")
def solvents(load):
    rows = load("bigsoldb", "bayesian", where="dataset == 'bigsoldb'")
    return rows[rows.shots.isin(SHOTS) & rows.method.isin(["bayesian", "lamel", "ridge", "mean", "elsewhere"])]


def test_all_60_published_means_reproduce(load):
    comparison = beside_paper(load("bigsoldb", where="dataset == 'bigsoldb'"))
    assert len(comparison) == 60
    assert (comparison["ours", "mae"] - comparison["paper", "mae"]).abs().max() < 0.01


def test_the_headline_figures(solvents):
    at_ten = means(solvents, ["molecules", "method"])[10]
    readme, front = ((SOURCES / page).read_text(encoding="utf-8") for page in ("README.md", "book/intro.md"))
    for method in ("lamel", "elsewhere", "bayesian"):
        assert all(f" {at_ten['as-split', method]:.2f}" in page for page in (readme, front))
    assert f" {at_ten['new', 'bayesian']:.2f}" in readme


def test_setup(load):
    assert load("setup").r2.max() < 0


def test_boobier(load):
    rows = load("boobier", where="dataset == 'boobier' and method != 'ridge-full'")
    gain = paired(rows, "lamel", "ridge", ["target", "shots"])
    assert gain.difference["ethanol"].max() < 0 < gain.difference["water"].min()
    assert set(gain.verdict["benzene"]) == {"unclear"}
    assert gain.difference.drop("water").drop(5, level="shots").min() > -0.15
    by_size = means(rows).drop(columns=5)
    for method in ("lamel", "ridge"):
        assert set(by_size.filter(like=method, axis=0).idxmax()) == {f"{method}-size7"}
    full = load("boobier", where="method == 'ridge-full'").groupby("dataset").mae.mean()
    assert full["boobier"] / full["boobier-merged"] == pytest.approx(0.75, abs=0.04)
    assert (
        paired(load("boobier", where="dataset != 'boobier' and target == 'water'"), "lamel", "ridge").difference.min()
        > 0
    )


def test_bigsoldb(solvents, load):
    mae = means(solvents[solvents.method != "bayesian"], ["molecules", "method"])
    assert mae.loc["as-split"].loc["elsewhere"].max() < mae.loc["as-split"].loc["lamel"].min()
    assert set(mae.loc["new"].drop(columns=5).idxmin()) == {"lamel"}
    assert mae.loc["as-split"][5][["lamel", "ridge"]].min() > mae.loc["as-split"][5]["mean"]
    verdict = paired(
        solvents.query("molecules == 'as-split' and shots >= 10"), "lamel", "ridge", ["target", "shots"]
    ).verdict
    assert "worse" not in set(verdict)
    assert "better" not in set(verdict["water"])
    assert (verdict == "better").groupby("shots").sum().min() > 7
    assert paired(load("bigsoldb"), "lamel-default", "lamel").verdict[5] == "better"


def test_qm9(load):
    mae = means(load("qm9", where="molecules == 'as-split'"), ["method", "target"])
    assert (mae.loc["ridge"] / mae.loc["lamel"]).stack().min() > 5
    ten = mae[10].unstack(0)
    assert (ten["support-SZ"] / ten["support-TZP"]).drop("M06-L_SZ").min() > 3
    assert (ten["support-DZP"] / ten["support-SZ"])["M06-L_SZ"] > 3
    assert (ten["support-DZP"] / ten["support-TZP"])["MPBE0KCIS_TZP"] < 1.5
    assert (
        ten.filter(regex="support-of|lamel")
        .mean()
        .sort_values()
        .index.str.extract(r"(\d+)")[0]
        .dropna()
        .astype(int)
        .is_monotonic_decreasing
    )
    assert (ten["support-of-100"] < ten.ridge / 3).all()
    assert (ten["ridge-size3"] / ten.ridge).max() < 0.6
    assert (ten.delta / ten.lamel).between(3.5, 5).all()
    assert (mae.loc["delta", "M06-L_SZ"] < mae.loc["lamel", "M06-L_SZ"]).tolist() == [False] * 3 + [True] * 3
    new = means(load("qm9", where="molecules == 'new'")).loc["lamel"]
    assert 10 * new[10] < ten["ridge-size3"].mean()
    assert 0.15 < new[250] < new[50] < 0.25


def test_baselines(load):
    rows = load("baselines")
    later, mae = rows[rows.shots >= 10], means(rows)
    assert list(paired(later, "joint", "lamel", "target").verdict) == ["better", "better", "unclear", "worse"]
    assert list(paired(later, "lamel", "lightgbm", "target").verdict) == ["better"] * 3 + ["unclear"]
    assert list(paired(later, "lamel", "flaml", "target").verdict) == ["better"] * 2 + ["unclear"] * 2
    assert list(mae.loc["lightgbm", :20]) == pytest.approx(list(mae.loc["mean", :20]), abs=1e-4)
    assert (mae.loc["elsewhere", :40] < 1.01 * mae.loc[:, :40].min()).all()
    both = pd.concat([rows, pd.read_csv(SOURCES / "data" / "flaml_45s.csv")])
    assert paired(both, "flaml-45s", "flaml").difference.abs().max() < 0.06
    assert paired(both, "flaml-45s", "lamel").difference.min() > 0.1


def test_sensitivity(load):
    rows = load("sensitivity", where="shots >= 10")

    def verdict(method, other="lamel"):
        return paired(rows, method, other, "target").verdict

    assert set(verdict("perpendicular-alone")) == {"worse"}
    assert list(verdict("parallel-only")) == ["unclear"] * 3 + ["worse"]
    assert list(verdict("skip-parallel")) == ["worse", "unclear"] * 2
    assert (verdict("3-random")["acetone"], verdict("5-random")["toluene"]) == ("worse", "worse")
    assert not any(
        "better" in set(verdict(name)) for name in rows.method.unique() if "-regr" in name or "-fing" in name
    )
    assert verdict("most-regression", "least-regression")["acetone"] == "better"
    assert verdict("most-regression-shots", "least-regression-shots")["acetone"] == "worse"
    mae = rows[rows.target.isin(ORGANIC)].groupby("method").mae.mean()
    assert mae["ridge"] - mae["mean-support"] > 2 * (mae["mean-support"] - mae["lamel"])


def test_interpretability(request):
    """Its findings are not episodes, so they are read from the tables that the page shows."""
    built = request.config.getoption("--built")
    notebook = nbformat.read((built / "executed" if built else SOURCES / "notebooks") / "interpretability.ipynb", 4)
    shown = [
        o.data["text/html"] for c in notebook.cells for o in c.get("outputs", []) if "text/html" in o.get("data", {})
    ]

    def numbers(html):
        return pd.DataFrame(
            [map(float, re.findall("<td>(.*)</td>", row)) for row in html.split("<tr>") if "<td>" in row]
        )

    claims, stability = numbers(shown[-2]), numbers(shown[-1])[1]
    assert claims[2][:2].min() >= 9
    assert (claims[0] / claims[1])[2:].between(0, 2.5).all()
    *_, adjusted_second, whole, mean, parallel, perpendicular = stability
    assert mean > 0.95 > whole > parallel > adjusted_second > perpendicular


def test_bayesian_errors(solvents):
    mae = means(solvents, ["molecules", "method"])
    known, new = mae.loc["as-split"], mae.loc["new"]
    assert known[10]["bayesian"] < 0.52 * known[10]["lamel"]
    assert (known.loc["bayesian"] / known.loc["elsewhere"]).max() < 0.92
    assert known[5]["bayesian"] < known[100]["lamel"]
    assert new[10]["bayesian"] < new[100]["lamel"]
    for _, rows in solvents.groupby(["molecules", "target", "shots"]):
        best = rows[rows.method.isin(["lamel", "ridge", "mean"])].groupby("method").mae.mean().idxmin()
        found = paired(rows, "bayesian", best).iloc[0]
        assert found.difference < 0.03 * found[best] + 2 * found.se
    each = solvents.query("molecules == 'as-split' and shots >= 10").pivot_table("mae", ["target", "shots"], "method")
    assert set(each.idxmin(axis=1)) == {"bayesian"}


def test_bayesian_coverage(solvents, load):
    ours = solvents[solvents.method == "bayesian"]
    assert means(ours, "molecules", "coverage90").stack().between(0.86, 0.94).all()
    assert ours.groupby(["molecules", "target"]).coverage90.mean().min() > 0.85
    others = load("bayesian", where="dataset != 'bigsoldb' and method == 'bayesian'")
    assert means(others, ["dataset", "molecules"], "coverage90").stack().dropna().between(0.8, 0.97).all()


def test_bayesian_beats_joint_ridge(load):
    assert list(paired(load("bayesian", "baselines"), "bayesian", "joint", "target").verdict) == ["better"] * 4


def test_bayesian_on_other_data(load):
    mae = load("bayesian", where="dataset != 'bigsoldb'").pivot_table(
        "mae", ["dataset", "molecules", "shots"], "method"
    )
    assert (mae.bayesian < mae.lamel).all()


def test_bayesian_ingredients_and_safety(load):
    rows = load("bigsoldb", "bayesian", where="dataset == 'bigsoldb' and molecules == 'as-split' and seed < 3")
    mae = means(rows[rows.target.isin([*ORGANIC, "water"]) & rows.shots.isin(SHOTS)])
    ladder = mae.loc[["lamel", "joint-raw-size5", "joint-scaled-size5", "joint-scaled-size7", "bayesian"]]
    gains = -ladder.mean(axis=1).diff().dropna()
    assert 0 < gains.iloc[1:3].min() <= gains.iloc[1:3].max() < 0.06 < gains.iloc[[0, 3]].min()
    assert mae.loc["lamel-size7"].mean() > mae.loc["lamel"].mean()
    assert (mae.loc["bayesian-size5"] - mae.loc["bayesian"]).abs().max() < 0.03
    misled = mae.loc[["bayesian-shuffled", "bayesian-flipped", "bayesian-other-units"], 10:]
    assert (misled / mae.loc[["ridge", "mean"], 10:].min()).stack().max() < 1.05
