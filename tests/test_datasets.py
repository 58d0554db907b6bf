import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

import lamelkit as lk
from lamelkit import datasets


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A local server with one known file, an empty data folder and an empty cache."""
    for name in ("remote", "local"):
        (tmp_path / name).mkdir()
    (tmp_path / "remote" / "a.csv").write_bytes(b"content")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    entry = (f"http://127.0.0.1:{server.server_port}/a.csv", hashlib.sha256(b"content").hexdigest())
    monkeypatch.setitem(datasets.FILES, "a.csv", entry)
    monkeypatch.setattr(datasets.pooch, "os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("LAMELKIT_DATA", str(tmp_path / "local"))
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_goes_to_the_data_folder(served, tmp_path):
    assert datasets.fetch("a.csv") == tmp_path / "local" / "a.csv"


def test_a_read_only_data_folder_sends_downloads_to_the_cache(served, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.os, "access", lambda *_: False)
    assert datasets.fetch("a.csv") == tmp_path / "cache" / "a.csv"


def test_a_different_local_file_is_refused_and_kept(served, tmp_path):
    (tmp_path / "local" / "a.csv").write_text("mine")
    with pytest.raises(ValueError, match="not the published file"):
        datasets.fetch("a.csv")
    assert (tmp_path / "local" / "a.csv").read_text() == "mine"


def test_without_a_connection_the_error_gives_address_and_folder(served, tmp_path):
    served.shutdown()
    served.server_close()
    with pytest.raises(lk.DataUnavailableError) as error:
        datasets.fetch("a.csv")
    assert datasets.FILES["a.csv"][0] in str(error.value)
    assert str(tmp_path / "local") in str(error.value)


def test_bigsoldb_sizes():
    assert (lk.load_bigsoldb().shape, lk.load_bigsoldb().count().sum()) == ((1408, 70), 10_601)


def test_boobier_is_merged_by_default():
    merged, rows = lk.load_boobier(), lk.load_boobier(merge=False)
    assert (len(merged), merged.water.count(), len(rows), rows.water.count()) == (2065, 900, 2979, 1432)


def test_the_filter_keeps_each_pairs_first_value_near_room_temperature():
    synthetic = [("O", "b", 280, 1), ("O", "b", 290, np.nan), ("O", "b", 300, 3), ("O", "b", 295, 4)]
    synthetic += [("C", "a", 290, 5), ("N", "a", 300.5, 6)]
    raw = pd.DataFrame(synthetic, columns=["SMILES_Solute", "Solvent", "Temperature_K", "LogS(mol/L)"])
    expected = pd.DataFrame({"a": [5, np.nan], "b": [np.nan, 3]}, pd.Index(["C", "O"], name="SMILES"))
    pd.testing.assert_frame_equal(lk.filter_bigsoldb(raw), expected)


@pytest.mark.network
def test_filtering_the_raw_file_gives_the_authors_table():
    raw = pd.read_csv(datasets.fetch("BigSolDBv2.0.csv"))
    pd.testing.assert_frame_equal(lk.filter_bigsoldb(raw), lk.load_bigsoldb())


def test_the_qm9_loader_reads_a_synthetic_file_in_the_published_schema(tmp_path):
    header = "M06-L_SZ,HCTH/93_DZP,B3LYP*(VWN5)_TZP,GFNXTB,index,smiles,chemformula"
    (tmp_path / "qm9.csv").write_text(f"{header}\n-1,-2,-3,-4,1,C,CH4\n-5,,-7,-8,5,C#N,CHN\n")
    frame = lk.load_qm9(tmp_path / "qm9.csv")
    assert list(frame) == header.split(",")[:3]
    np.testing.assert_array_equal(frame.loc["C#N"], [-5, np.nan, -7])
