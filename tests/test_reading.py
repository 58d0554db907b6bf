"""Users' files. All values here are synthetic."""

import csv
import io
import re
from functools import reduce
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from rdkit import Chem

import lamelkit as lk
from lamelkit.tables import open_table

CLEAN = "name,smiles,logS\nMüller,CCO,-0.5\nb,CC#N,1.25\nc,CC(=O)[O-].[Na+],-2\n"
EXPECTED = {"CCO": -0.5, "CC#N": 1.25, "CC(=O)[O-].[Na+]": -2}
EUROPEAN = CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25")


@pytest.fixture
def write(tmp_path):
    def writer(content, name="shots.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return writer


def values(path, **options):
    return lk.read_shots(path, **options).values.iloc[:, 0].to_dict()


def sdf(records):
    return [Chem.MolToMolBlock(Chem.MolFromSmiles(smiles)) + f"> <logS>\n{v}\n\n$$$$\n" for smiles, v in records]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "My SMILES\nmeasured in May, twice\n\n" + CLEAN,
        "SMILES and solubilities;;\n" + EUROPEAN,
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("smiles", " Smiles ").replace(",", ", "),
        CLEAN.replace("smiles", "canonical_smiles"),
        CLEAN.replace("-0.5", "−5E-1"),
        CLEAN.replace("-0.5", '"-0,5"').replace("1.25", '"1,25"'),
        CLEAN + "d,CCC,NA\ne,CCCC,\n",
        pd.read_csv(io.StringIO(CLEAN)).to_csv(),
        pd.read_csv(io.StringIO(CLEAN)).assign(ID=["007", "8", "9"]).to_csv(quoting=csv.QUOTE_ALL),
        "CCO\t-0.5\nCC#N\t1.25\nCC(=O)[O-].[Na+]\t-2",
        CLEAN.replace("smiles", "SMILES [RDKit]"),
        CLEAN.replace("b,", '"batch 2\nfiltered, dried",'),
        CLEAN.replace("smiles", "Compound SMILES").replace("c,", "SMILES,"),
        (CLEAN + ",,\n" * 2000).encode("utf-16"),
        (CLEAN.replace("ü", "u") + ",,\n" * 2000 + "é,N,").encode("cp1252"),
        "CCO,-0.5\nCC#N,1.25\nCC(=O)[O-].[Na+],-2",
    ],
)
def test_files_as_people_save_them(write, content):
    assert values(write(content)) == EXPECTED


def test_smi_sdf_and_xlsx(write, tmp_path):
    lines = [f"{smiles} {value}\n" for smiles, value in EXPECTED.items()]
    assert values(write("".join(lines), "a.smi")) == EXPECTED
    assert values(write("SMILES logS\n" + "".join(lines), "a.smi")) == EXPECTED
    assert values(write("".join(sdf(EXPECTED.items())).replace("\n", "\r\n"), "a.SDF")) == EXPECTED
    book = openpyxl.Workbook()
    for row in [["A title"], [], ["id", "SMILES", "logS"], *([7, *pair] for pair in EXPECTED.items())]:
        book.active.append(row)
    book.active["A4"].number_format = "000"
    book.create_sheet("notes", 0).append(["nothing here"])
    book.save(tmp_path / "a.xlsx")
    assert values(tmp_path / "a.xlsx") == EXPECTED
    assert next(open_table(tmp_path / "a.xlsx").rows) == (4, ["007", "CCO", "-0.5"], "")


def test_cxsmiles_and_names_in_a_smi_file(write):
    rows = open_table(write("C[C@H](N)O |&1:1| a racemate\nCCO ethyl alcohol\nC\n", "a.smi")).rows
    assert [row.cells for row in rows] == [["C[C@H](N)O |&1:1|", "a racemate"], ["CCO", "ethyl alcohol"], ["C", ""]]


def test_a_bad_sdf_record_leaves_later_values_with_their_molecules(write):
    blocks = sdf([("CCO", 1), ("CCC", 2), ("CCN", 3), ("CCF", 4), ("CCS", 5)])
    blocks[1], blocks[2] = blocks[1].replace("V2000", "V2000\nrubbish"), blocks[2].replace("$$$$\n", "")
    path = write("".join(blocks), "a.sdf")
    with pytest.raises(ValueError, match=f"line {blocks[0].count(chr(10)) + 1}: this record"):
        lk.read_shots(path)
    assert values(path, skip_bad=True) == {"CCO": 1, "CCS": 5}


@pytest.mark.parametrize("heading", ["canonical_smiles", "solute SMILES"])
def test_a_bad_cell_that_says_smiles_is_not_the_header(write, heading):
    assert values(write(f"{heading},y\nCCO,1\nbad_smiles,2\nC,3\n"), skip_bad=True) == {"CCO": 1, "C": 3}


def test_every_bad_row_is_listed_by_its_line(write):
    bad = ["C1CC,1", ",1", "CCCl₂,1", "CC O,1", "C,>10", "CC,<0.01", "CCC,inf", "N,insoluble", "O,1,5", "S,1e999"]
    path = write("title\n\nsmiles,y\nCCO,1\n\n" + "\n".join(bad))
    with pytest.raises(ValueError, match="--skip-bad") as error:
        lk.read_shots(path)
    assert [line.split(":")[0] for line in str(error.value).splitlines()[1:]] == [f"  line {n}" for n in range(6, 16)]
    assert values(path, skip_bad=True) == {"CCO": 1}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column headed SMILES"),
        ("smiles,y\n", "no rows"),
        ("smiles,y\nC,NA\n", "no column of numbers"),
        ("smiles,a,b\nC,1,2\n", "--target"),
        ("smiles,a,b\nC,>10,2\n", "--target"),
        ("smiles,y,y\nC,1,2\n", "two columns headed"),
        ("smiles_a,smiles_b,y\nC,N,1\n", "--smiles-column"),
        ('smiles,y\nC,"1,234"\n', "decimal mark"),
        ("smiles;y\nC;1,5\nN;1.234\n", "decimal mark"),
        ("smiles,solvent,y\nC,water,1\nN,ethanol,2\n", "different solvent"),
        ("smiles,Solvent used,y\nC,water,1\nC,ethanol,2\n", "different Solvent"),
        ("smiles,,y\nC,>,1\n", "a bound"),
        ("smiles,MW,IC50\nC,16,10uM\n", "--target"),
        ('smiles,y,name\nC,1,"open\nN,2,b\n\n', "quotation mark"),
        ('smiles,name,y\nC,",1\nN,",2\n', "quotation mark"),
        ("smiles,y,units\nC,1,g/L\nN,2,mol/L\n", "different units"),
        ("smiles,standard_relation,y\nC,'>',1\n", "a bound"),
        ('smiles,y,name\nC,1,"open\nN,2,b\nO,3,c\n', "quotation mark"),
        ('smiles,y,name\nC,1,"open\nN,2,b\nO,3,c', "quotation mark"),
    ],
)
def test_what_is_ambiguous_is_named(write, content, cause):
    with pytest.raises(ValueError, match=cause):
        lk.read_shots(write(content))


def test_repeats_are_averaged_but_not_stereoisomers_or_salts(write):
    shots = lk.read_shots(write("smiles,y\nCCO,1\nOCC,2\nC/C=C/C,3\nC/C=C\\C,4\nCN,5\nCN.Cl,6\n"))
    assert sorted(shots.values.y) == [1.5, 3, 4, 5, 6]
    assert "1 repeats averaged" in shots.notes[0]


@pytest.mark.parametrize(("unit", "value"), [("mg/mL", 4.6069), ("g/L", 4.6069), ("mol/L", 0.1), ("µg/mL", 4606.9)])
def test_units_are_converted(write, unit, value):
    assert values(write(f"smiles,s\nCCO,{value}\n"), unit=unit)["CCO"] == pytest.approx(-1, abs=1e-4)
    with pytest.raises(ValueError, match=r"line 2: .*not a positive"):
        lk.read_shots(write("smiles,s\nCCO,0\n"), unit=unit)


@pytest.mark.parametrize(
    ("heading", "base"),
    [
        ("T (K)", 293.15),
        ("Temperature", 20),
        ("TempC", 20),
        ("Exp. temp.", 20),
        ("T (ºC)", 20),
        ("T (deg C)", 20),
        ("T in Celsius", 20),
        ("T_kelvin", 293.15),
    ],
)
@pytest.mark.parametrize("limits", [(15, 30), (288, 303.15)])
def test_distant_temperatures_are_never_averaged(write, heading, base, limits):
    path = write(f"smiles,{heading},y\nCCO,{base},1\nOCC,{base + 10},2\nCCO,{base + 30},9\n")
    with pytest.raises(ValueError, match="--temperature"):
        lk.read_shots(path)
    assert values(path, temperature=limits) == {"CCO": 1.5}


@pytest.mark.parametrize("content", ["smiles,log S\nC,1", "smiles,S (mol/L)\nC,1", "smiles,S,unit\nC,1,mg/L"])
def test_a_unit_that_the_file_contradicts_is_refused(write, content):
    with pytest.raises(ValueError, match="not in mg/mL"):
        lk.read_shots(write(content), unit="mg/mL")


def test_a_damaged_workbook_is_named(write):
    with pytest.raises(ValueError, match="not an Excel workbook"):
        lk.read_shots(write(CLEAN, "a.xlsx"))


def test_wide_and_long_supports_agree(write):
    wide = write("id,smiles,T,a,b,c\n1,C,298,1,,x\n2,N,298,2,3,y\n", "wide.csv")
    long = write("smiles,Solvent,v\nC,a,1\nN,A,2\nN,b,3\nN,z,>1\n", "long.csv")
    expected = {"a": [1, 2], "b": [np.nan, 3]}
    for support in lk.read_support(wide), lk.read_support(long, "solvent", "v", drop=["Z"]):
        pd.testing.assert_frame_equal(support.values.reset_index(drop=True), pd.DataFrame(expected, dtype=float))
    assert "Columns not taken as values: id, T, c." in lk.read_support(wide).notes
    assert list(lk.read_support(wide, drop=["a", "id"]).values) == ["b"]
    with pytest.raises(ValueError, match="no task"):
        lk.read_support(wide, drop=["typo"])
    with pytest.raises(ValueError, match="--task-column"):
        lk.read_support(long, skip_bad=True)


@pytest.mark.parametrize(
    "cells", ["RT|30 °C|60C", "r.t.|303.15 K|333", "room temperature|86 °F|60", "25|30 deg C|333K"]
)
def test_temperatures_may_carry_their_scale(write, cells):
    rows = [f"CCO,{cell},{y}" for cell, y in zip(cells.split("|"), [1, 2, 9], strict=True)]
    path = write("\n".join(["smiles,temperature,y", *rows]))
    assert values(path, temperature=(25, 30)) == {"CCO": 1.5}
    assert values(path, temperature=(59, 61)) == {"CCO": 9}


def test_a_row_with_an_unreadable_temperature_is_bad(write):
    path = write("smiles,T,y\nC,reflux,1\nN,25,2\n")
    with pytest.raises(ValueError, match="line 2: 'reflux' in T"):
        lk.read_shots(path)
    assert values(path, skip_bad=True) == {"N": 2}


def test_skipping_a_bad_cell_keeps_the_molecules_other_tasks(write):
    support = lk.read_support(write("smiles;a;b\nC;>10;1\nN;2;1,5\nO;3;2.5\nC1;4;4\nS;1e999;5\n"), skip_bad=True)
    assert support.values.stack().dropna().to_dict() == {
        ("C", "b"): 1,
        ("N", "a"): 2,
        ("O", "a"): 3,
        ("O", "b"): 2.5,
        ("S", "b"): 5,
    }
    assert "set aside: 4" in support.notes[-1]


def test_what_a_workbook_shows_but_does_not_store(tmp_path):
    book = openpyxl.Workbook()
    for row in [["name", "smiles", "y"], ["=odd", "C", 1], ["b", "N", "=C2*2"], ["c", "O", 10], ["d", "S", 3]]:
        book.active.append(row)
    book.active["C4"].number_format, book.active["C5"].number_format = '">"0.0', "[>1]0.0;0.00"
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"line 3: '=C2\*2' in y is a formula.*\n  line 4: '>10' in y"):
        lk.read_shots(path)
    assert values(path, skip_bad=True) == {"C": 1, "S": 3}
    assert next(open_table(path).rows).cells[0] == "=odd"


def test_a_workbooks_stored_results_are_read(tmp_path):
    book = openpyxl.Workbook()
    for row in [["smiles", "y"], ["C", "=1+1"], ["N", '=""']]:
        book.active.append(row)
    book.save(draft := io.BytesIO())
    results = {b"1+1</f><v></v>": b"1+1</f><v>2</v>", b'<c r="B3">': b'<c r="B3" t="str">'}
    with ZipFile(draft) as source, ZipFile(tmp_path / "a.xlsx", "w") as saved:
        for name in source.namelist():
            content = re.sub(rb"<v ?/>", b"<v></v>", source.read(name))
            saved.writestr(name, reduce(lambda text, pair: text.replace(*pair), results.items(), content))
    assert values(tmp_path / "a.xlsx") == {"C": 2}


@pytest.mark.parametrize("name", ["acide éthanoïque", "“crude” – 5 µM ± 1 at 25 °C", "ß-Carotin™", "açúcar", "Å"])
def test_western_names_come_back_as_typed(write, name):
    assert next(open_table(write(f"name,smiles,y\n{name},CCO,1\n".encode("cp1252"))).rows).cells[0] == name


@pytest.mark.parametrize(
    ("heading", "unit", "value"),
    [
        ("S (µM)", "uM", 1e5),
        ("S (μg/mL)", "mg/L", 4606.9),
        ("S [mM]", "mmol/L", 100),
        ("S (M)", "M", 0.1),
        ("S, mol dm-3", "mol/L", 0.1),
        ("g/100 mL", "g/100mL", 0.46069),
        ("S in physiological buffer (mg/mL), at 254 nm", "g/L", 4.6069),
        ("logS (mol/L)", "log", -1),
        ("logS in 50 mM buffer", "log", -1),
        ("S25 mM", "mmol/L", 100),
    ],
)
def test_a_headings_unit_is_held_against_the_option(write, heading, unit, value):
    path = write(f"smiles;{heading}\nCCO;{value}\n")
    assert values(path, unit=unit)["CCO"] == pytest.approx(-1, abs=1e-4)
    with pytest.raises(ValueError, match="not in ng/mL"):
        lk.read_shots(path, unit="ng/mL")


@pytest.mark.parametrize(
    ("content", "unit", "cause"),
    [
        ("smiles,S (mg/mL)\nC,1", "log", "not in log mol/L"),
        ("smiles,sol_ug_ml\nC,1", "mg/mL", "not in mg/mL"),
        ("smiles,S\nC,120", "mol/L", "over 100 mol/L"),
        ("smiles,S\nC,1", "log mg/mL", "--unit is"),
        ("smiles,S\nC,1", "ppm", "--unit is"),
    ],
)
def test_a_wrong_unit_is_refused(write, content, unit, cause):
    with pytest.raises(ValueError, match=cause):
        lk.read_shots(write(content), unit=unit)


def test_benzene_is_not_cyclohexane(write):
    path = write("smiles,solvent,y\nCCO,c1ccccc1,-1\nCCO,C1CCCCC1,-3\n")
    assert lk.read_support(path, "solvent", "y").values.loc["CCO"].to_dict() == {"c1ccccc1": -1, "C1CCCCC1": -3}
    kept = lk.read_support(path, "solvent", "y", drop=["c1ccccc1"])
    assert (list(kept.values), len(kept.notes)) == (["C1CCCCC1"], 1)
    with pytest.raises(ValueError, match="different solvent"):
        lk.read_shots(path)


def test_an_empty_cell_of_a_smi_file_keeps_its_place(write):
    support = lk.read_support(write("SMILES\tin water\tin ethanol\nCCO\t\t1.2\nN\t3\t\n", "a.smi"))
    assert support.values.stack().dropna().to_dict() == {("CCO", "in ethanol"): 1.2, ("N", "in water"): 3}


@pytest.mark.parametrize("heading", ["property", "endpoint", "S in new solvent", "logS in log units"])
def test_a_value_column_is_not_a_condition(write, heading):
    assert values(write(CLEAN.replace("logS", heading))) == EXPECTED


def test_a_title_may_spell_a_molecule(write):
    assert values(write("Buffer,PBS\n" + CLEAN)) == EXPECTED


def test_a_side_note_far_down_keeps_its_row(write, tmp_path):
    book = openpyxl.Workbook()
    for row in [["smiles", "y"], *[["C", 1]] * 60, ["N", 2, None, "recheck"]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for path in tmp_path / "a.xlsx", write("smiles,y,,,\n" + "C,1,,,\n" * 60 + "N,2,,recheck,\n"):
        assert values(path) == {"C": 1, "N": 2}
        assert list(open_table(path).rows)[-1] == (62, ["N", "2", "", "recheck"], "")


def test_a_task_name_that_is_no_molecule_ignores_case(write):
    path = write("smiles,assay,y\nC,pIC50,1\nN,PIC50,2\nO,C2H5OH,3\n")
    assert lk.read_support(path, "assay", "y", drop=["c2h5oh"]).values.to_dict() == {"pIC50": {"C": 1, "N": 2}}


def test_an_impossible_solubility_is_skipped_with_its_row(write):
    assert values(write("smiles,S\nC,120\nN,10\n"), unit="mol/L", skip_bad=True) == {"N": 1}
