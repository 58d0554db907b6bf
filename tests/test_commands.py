"""`fit` and `predict` end to end, offline, on the recomputed DFT subset."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lamelkit as lk
from lamelkit import cli, model, screening
from lamelkit.units import LOG_S

STORED = Path(__file__).parent / "stored"
ADDED = ["prediction", "lower", "upper", "unseen_share", "support_values", "note"]


@pytest.fixture(scope="module")
def energies():
    return lk.load_qm9()[["PBE_SZ", "BLYP_DZP", "PBE_TZP", "M06_TZP"]][:150]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, energies):
    folder = tmp_path_factory.mktemp("fit")
    energies.drop(columns="M06_TZP").to_csv(folder / "support.csv")
    energies.M06_TZP[5::12].to_csv(folder / "shots.csv")
    assert run("fit", folder / "shots.csv", "--support", folder / "support.csv", "-o", folder / "model") == 0
    return folder


def run(*arguments):
    return cli.main(list(map(str, arguments)))


def predict(folder, text, tmp_path):
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    assert run("predict", folder / "model", tmp_path / "in.csv", "-o", tmp_path / "out.csv") == 0
    return list(csv.reader(io.StringIO((tmp_path / "out.csv").read_text(encoding="utf-8"))))


def measurements(values, unit=""):
    return lk.Measurements(pd.DataFrame(values).set_axis(lk.fingerprint(values.index, 1).smiles), unit, [])


@pytest.mark.parametrize(("method", "bound"), [("bayesian", 0.15), ("lamel", 0.6), ("ridge", 8)])
def test_each_method_fits_saves_and_predicts(folder, energies, tmp_path, method, bound):
    fit = lk.fit_model(lk.read_shots(folder / "shots.csv"), lk.read_support(folder / "support.csv"), method)
    fit.model.save(tmp_path / "model")
    found, loaded = fit.model.predict(energies.index), lk.load_model(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(energies.index), found, check_exact=True)
    assert np.abs(found.prediction - energies.M06_TZP.to_numpy()).mean() < bound
    assert loaded.explain("CCO").prediction == pytest.approx(loaded.predict(["OCC"]).prediction[0])
    known, silane = loaded.predict(["CCO", "C[Si](C)(C)Cl"]).itertuples()
    assert (known.support_values, silane.support_values) == (3, 0)
    assert silane.unseen_share > 0.5 > known.unseen_share
    assert silane.upper - silane.lower > 1.3 * (known.upper - known.lower)
    assert "element" in silane.note


def test_validation_is_leave_one_out_with_the_molecule_hidden(energies):
    shots, support = measurements(energies.M06_TZP[20:25]), measurements(energies.iloc[:, :3])
    errors, y = lk.fit_model(shots, support, "lamel").errors, shots.values.M06_TZP
    for setting, table in {"as-split": support.values, "new": support.values.drop(y.index[0])}.items():
        model = lk.LAMeL(lk.fit_support(table)).fit(y.index[1:], y[1:])
        assert errors[setting, "lamel"].iloc[0] == pytest.approx(model.predict(y.index[:1])[0] - y.iloc[0])


def test_a_copied_task_is_named_and_left_out(energies, tmp_path, capsys):
    shots = energies.M06_TZP[5::12].round(2)
    pd.concat([shots, shots[:1] + 0.01]).to_csv(tmp_path / "shots.csv")
    options = "--support", "qm9", "--method", "lamel", "--drop", "pbe_sz", "-o", tmp_path / "model"
    assert run("fit", tmp_path / "shots.csv", *options) == 0
    printed = capsys.readouterr().out
    assert re.findall(r"Left out (\S+):", printed) == ["M06_TZP"]
    assert not {"M06_TZP", "PBE_SZ"} & set(re.search("Support tasks: (.*)", printed)[1].split(", "))
    assert "leave-one-out MAE" in printed
    assert "recomputed" in printed


def test_predict_keeps_every_row_and_cell(folder, tmp_path, capsys):
    rows = [["id", "Smiles", "=name"], ["007", "OCC", "=1+1"], ["1.50", "C1CC", "<b>µ</b>"], ["-3", "", "@x"]]
    rows += [["+4", "CC O", "-x"], ["5", "CC[O-].[Na+]", "NA"]]
    out = predict(folder, "\n".join(map(";".join, rows)), tmp_path)
    guarded = {"=name", "=1+1", "@x", "-x"}
    assert [row[:3] for row in out] == [["'" * (cell in guarded) + cell for cell in row] for row in rows]
    assert out[0][3:] == ADDED
    assert [row[3:8] == [""] * 5 and bool(row[8]) for row in out[1:]] == [False, True, True, True, False]
    assert "salt form" in out[5][8]
    assert "3 could not be used" in capsys.readouterr().err


def test_a_users_own_note_column_is_kept_apart(folder, tmp_path):
    assert predict(folder, "smiles,note\nCCO,mine\n", tmp_path)[0] == ["smiles", "note", *ADDED[:5], "lamelkit_note"]


def test_no_rows_give_only_a_header(folder, tmp_path):
    assert predict(folder, "smiles\n", tmp_path) == [["smiles", *ADDED]]


@pytest.mark.parametrize("chunk", [1, 7])
def test_chunk_size_and_row_order_do_not_matter(folder, chains, tmp_path, monkeypatch, chunk):
    smiles = [*chains[:20], "bad", "CCO"]
    expected = predict(folder, "\n".join(["smiles", *smiles]), tmp_path)
    monkeypatch.setattr(screening, "CHUNK", chunk)
    assert predict(folder, "\n".join(["smiles", *smiles[::-1]]), tmp_path)[:0:-1] == expected[1:]


def test_worker_processes_give_the_same_rows(folder, chains, tmp_path, monkeypatch):
    text = "\n".join(["smiles", *chains[:40], "bad", "CCO"])
    expected = predict(folder, text, tmp_path)
    monkeypatch.setattr(model, "PART", 4)
    monkeypatch.setattr(model, "cpu_count", lambda: 2)
    assert predict(folder, text, tmp_path) == expected


@pytest.mark.parametrize("values", [[12.0, 0.5, 80], [0.1, 0.02, 0.3, 0.004, 0.5], [-40.0, -50]])
def test_values_that_are_not_log_s_are_refused(energies, values):
    shots = measurements(pd.Series(values, energies.index[: len(values)], name="s"))
    with pytest.raises(ValueError, match="--unit"):
        lk.fit_model(shots, measurements(energies, LOG_S))


def test_a_converted_unit_is_stated_in_the_output(folder, tmp_path):
    (tmp_path / "shots.csv").write_text("smiles,s\nCCO,10\nCCC,1\nCCN,30\n")
    shots = lk.read_shots(tmp_path / "shots.csv", unit="g/L")
    fit = lk.fit_model(shots, lk.read_support(folder / "support.csv"), "ridge")
    assert fit.model.predict(["CCO"]).note[0] == "in log mol/L"


@pytest.mark.parametrize(("rows", "status"), [("", 1), ("CCO,-33", 0), ("C,1\nN,1\nO,1", 1), ("C,inf\nN,2", 1)])
def test_degenerate_shots_give_a_result_or_a_sentence(folder, tmp_path, capsys, rows, status):
    (tmp_path / "shots.csv").write_text(f"smiles,y\n{rows}\n")
    assert run("fit", tmp_path / "shots.csv", "--support", folder / "support.csv", "-o", tmp_path / "m") == status
    assert (tmp_path / "m").exists() == (status == 0) != capsys.readouterr().err.startswith("lamelkit: ")


def test_the_smallest_fits_still_give_a_comparison(energies):
    shots, support = measurements(energies.M06_TZP[20:25]), measurements(energies.iloc[20:25, :1])
    assert lk.fit_model(shots, support, "lamel").comparison()["molecule hidden"][["lamel", "ridge"]].nunique() == 1
    assert "ridge does not use it" in lk.fit_model(shots, support, "ridge").verdict
    assert lk.fit_model(measurements(energies.M06_TZP[:1]), support).comparison().isna().all(axis=None)


@pytest.mark.parametrize("heading", ["S (mg/mL)", "log S (μM)", "physiological S, mol/L"])
def test_headings_that_are_not_log_s_are_refused(energies, heading):
    shots = measurements(pd.Series([0.1, 0.2], energies.index[:2], name=heading))
    with pytest.raises(ValueError, match="--unit"):
        lk.fit_model(shots, measurements(energies, LOG_S))


def test_an_output_never_replaces_an_input(folder, tmp_path):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (tmp_path / "link").symlink_to(folder / "shots.csv")
    for output in (folder / "shots.csv", folder / "support.csv", tmp_path / "link"):
        assert run("fit", folder / "shots.csv", "--support", folder / "support.csv", "-o", output) == 1
    for output in (folder / "model", folder / "shots.csv", tmp_path):
        assert run("predict", folder / "model", folder / "shots.csv", "-o", output) == 1
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_an_interrupted_output_leaves_the_old_one(folder, tmp_path, monkeypatch):
    def interrupt(cell):
        if cell == "CCO":
            raise KeyboardInterrupt
        return cell

    monkeypatch.setattr(screening, "as_text", interrupt)
    (tmp_path / "out.csv").write_text("old")
    assert run("predict", folder / "model", folder / "support.csv", "-o", tmp_path / "out.csv") == 130
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


def test_damaged_foreign_and_newer_models_are_refused(folder, tmp_path):
    good, path = (folder / "model").read_bytes(), tmp_path / "model.npz"
    flipped = bytearray(good)
    flipped[len(good) // 2] ^= 0xFF
    for content in (b"", b"smiles\n", good[:-100], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a lamelkit model, or is damaged"):
            lk.load_model(path)
    np.savez(path, header=np.array({"pickled": 1}))
    with pytest.raises(ValueError, match="not a lamelkit model"):
        lk.load_model(path)
    np.savez(path, header=json.dumps({"lamelkit_model": 2}))
    with pytest.raises(ValueError, match="newer model format 2"):
        lk.load_model(path)


@pytest.mark.parametrize("method", ["bayesian", "lamel"])
def test_version_1_models_still_predict_the_same(method):
    expected = pd.read_csv(STORED / f"v1-{method}.csv", index_col="smiles").fillna({"note": ""})
    found = lk.load_model(STORED / f"v1-{method}.model").predict(expected.index).set_axis(expected.index)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6)


def test_help_imports_nothing_heavy():
    code = "import sys, lamelkit.cli; print({'numpy', 'rdkit', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
