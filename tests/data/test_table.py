"""Files as people save them. All data here are made up."""

import datetime
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jagsflow import DataError, JagsflowError, read_table
from jagsflow.core import limits
from jagsflow.core.errors import Caution
from jagsflow.data.findings import raise_doubts
from jagsflow.data.response import read_response

CLEAN = """\
well,date,conc,depth,nd
Süd,2021-03-14,<0.5,1.5,TRUE
Süd,2021-04-02,1.25,12,FALSE
Nord,2021-05-01,3,,FALSE
Nord,2021-06-30,>20.5,7.25,FALSE
"""
EXPECTED = {
    "well": ["Süd", "Süd", "Nord", "Nord"],
    "date": pd.to_datetime(["2021-03-14", "2021-04-02", "2021-05-01", "2021-06-30"]).as_unit("us"),
    "conc": ["<0.5", "1.25", "3", ">20.5"],
    "depth": [1.5, 12, np.nan, 7.25],
    "nd": [True, False, False, False],
}


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        path = tmp_path / "results.csv"
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "results.xlsx")
        return tmp_path / "results.xlsx"

    return workbook


def assert_clean(table, rows=(2, 3, 4, 5)):
    expected = pd.DataFrame(EXPECTED, index=pd.Index(rows, name="row"))
    pd.testing.assert_frame_equal(table, expected)
    raise_doubts(table, table.columns)


def use(column, table):
    return read_response(f"censored({column})", table, positive=False)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "mixed lines": CLEAN.replace("\n", "\r\n", 2),
    "stray spaces": CLEAN.replace(",", "\xa0, "),
    "spaces around quotes": CLEAN.replace("Nord", ' "Nord" '),
    "trailing separators": CLEAN.replace("\n", ",\n") + ",,,,,\n\n",
    "leading separators": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "lower-case flags": CLEAN.replace("TRUE", "true").replace("FALSE", "False"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "full-width digits": CLEAN.replace("7.25", "７．２５"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_ways_of_saving_give_one_table(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert_clean(read(CLEAN, encoding))


@pytest.mark.parametrize("label", ["≤0.5 µg", "抱彬唬聚", "µg/L°C", "‰±", "a – b"])
def test_small_utf8_files_are_not_taken_for_windows_text(read, label):
    assert read(f"n;site\n1;{label}\n2;A\n3;B\n4;C\n").loc[2, "site"] == label


@pytest.mark.parametrize(
    "top",
    [
        "Quarterly report\n\n",
        "Quarterly report,,,,\n,,,,\n",
        "# Exported: 2024-01-01\n# By: lab\n",
        "Client,ACME\nSamples,4\n",
        "sep=,\nSample,,Result,,\n",
    ],
)
def test_titles_are_skipped_and_rows_keep_their_numbers(read, top):
    table = read(top + CLEAN)
    assert_clean(table, [4, 5, 6, 7])
    assert "title above the header (row" in table.attrs["skipped"][0]


@pytest.mark.parametrize(
    ("tail", "what"),
    [
        ("Total,,,20.75,\n", "summary (row 6)"),
        ("\nAverage,,8,6.9,\nMax,,20.5,12,\n", "summary (rows 7, 8)"),
        ("Geomean,,3,,\nN,,4,3,\n", "summary (rows 6, 7)"),
        ("* ND means not detected\n", "footnote (row 6)"),
        (",,,,\nChecked by the lab,,,,\n", "footnote (row 7)"),
        ("well,date,conc,depth,nd\n", "repeat of the header (row 6)"),
    ],
)
def test_rows_under_the_table_are_skipped_and_every_fit_says_so(read, tail, what):
    table = read(CLEAN + tail)
    assert_clean(table)
    assert what in " ".join(use("conc", table).notes)


def test_details_as_wide_as_the_table_are_skipped(read):
    table = read("Client,ACME\nSampled,2024-01-31\n\nwell,conc\nA,1\nB,2\nC,3\n")
    assert table["conc"].to_dict() == {5: 1, 6: 2, 7: 3}


def test_units_and_empty_rows_are_listed(read):
    table = read(CLEAN.replace("nd\n", "nd\n,,(mg/L),m,\n").replace("Nord", "\nNord", 1))
    assert_clean(table.drop(columns=["conc unit", "depth unit"]), [3, 4, 6, 7])
    assert table.loc[3, ["conc unit", "depth unit"]].tolist() == ["mg/L", "m"]
    assert table.attrs["skipped"] == [
        "1 row of the file skipped as the units (mg/L), m (row 2).",
        "1 row of the file skipped as empty (row 5).",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "well,conc\nA,pending\nB,1\nC,2\n",
        "well,conc,unit\nA,,mg/L\nB,1,mg/L\nC,2,mg/L\n",
        "well,conc\nA,1\nB,2\nMW 9 deep,\n",
        "well,conc\n#1,1\n#2,2\n#3,\n",
        "well,conc\nA,1\nB,2\n*C,\n",
        "fraction,conc,lod\nDissolved,1,1\nDissolved,2,1\nTotal,,1\n",
        "well,conc,note\nA,1\nB,2\nC,3,late\n",
        ",K,U\n0,1,2\n1,3,4\n2,5,6\n",
        "well,2019,2020\nA,1,2\nB,3,4\nC,5,6\n",
        "well,conc,ND\nA,1,1\nB,2,0\nC,3,0\n",
        "analyte,conc,lod\nP,1,1\nK,2,1\nN,,1\n",
        "conc\n1\n2\nlost in the lab\n",
        "conc\n-\n1\n2\n",
    ],
)
def test_samples_that_resemble_other_rows_are_kept(read, text):
    table = read(text)
    assert list(table.index) == [2, 3, 4]
    assert not table.attrs["skipped"]


@pytest.mark.parametrize(
    "top", ["conc\n", "Lead, mg/kg\n", "Site report\nconc\n", "Report\n\nconc\n", "conc\nmg/L\n"]
)
def test_one_column_with_decimal_commas(read, top):
    table = read(top + "1,5\n2,25\n<0,5\n")
    assert table.iloc[:, 0].tolist() == ["1.5", "2.25", "<0.5"]
    assert table.columns[0] in ("conc", "Lead, mg/kg")


def test_an_empty_row_in_one_column_may_be_a_non_detect(read):
    table = read('conc\n1\n\n2\n""\n\n')
    values = read_response("censored(conc, limit=0.5)", table, positive=True).values
    assert values.upper.tolist() == [1, 0.5, 2, 0.5]


def test_messages_name_the_files_rows(read):
    with pytest.raises(DataError, match="row 6: 'oops'"):
        use("conc", read("Report\n\nwell,conc\nA,1\n\nB,oops\n"))


def test_identifiers_are_kept_whole(read):
    table = read("a,b,well,n\n007,12345678901234567,1.1,1\n7,12345678901234568,1.10,2\n")
    assert table["a"].tolist() == ["007", "7"]
    assert table["b"].tolist() == ["12345678901234567", "12345678901234568"]
    assert table["well"].tolist() == ["1.1", "1.10"]
    assert table["n"].dtype == np.int64


def test_one_long_number_leaves_a_column_numeric(read):
    table = read("a,b\n1.5,7\n1234567890123456,12345678901234567\n3,8\n")
    assert table["a"].tolist() == [1.5, 1234567890123456, 3]
    assert table["b"].tolist() == [7, 12345678901234567, 8]


def test_labels_that_resemble_blanks_or_each_other(read):
    table = read("dose,y\nNone,1\nNa,2\nNA,3\nLow,4\nlow,5\n")
    assert table["dose"].dropna().tolist() == ["None", "Na", "Low", "low"]
    assert "missing for being NA (row 4)" in table.attrs["notes"]["dose"]
    assert "'Low', 'low'" in table.attrs["notes"]["dose"]


def test_repeated_and_missing_names(read):
    assert list(read("Pb,Q,Zn,Q,\n1,U,2,J,x\n3,J,4,U,\n5,J,6,U,\n")) == [
        *["Pb", "Q_2", "Zn", "Q_4", "column_5"]
    ]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("a,y\nx,1.234\nz,2\n", None, 1.234),
        ("a;y\n0,5;1,234\n1;2\n", None, 1.234),
        ("a;y\n0,5;1.234\n1;2\n", None, 1234),
        ("a;y\n0.5;1,234\n1;2,5\n", None, 1.234),
        ("a;y\nx;1 234,5\nz;2\n", None, 1234.5),
        ('a,y\nx,"1,234.5"\nz,2\n', None, 1234.5),
        ("a;y\nx;1,234\nz;2\n", ",", 1.234),
        ("a;y\nx;1,234\nz;2\n", ".", 1234),
        ("a;y\n0,5;<1,234\n1;2\n", None, 1.234),
        ("a;y\nx;−1,5e-3\nz;2\n", None, -0.0015),
    ],
)
def test_decimal_marks(read, text, decimal, expected):
    assert use("y", read(text, decimal=decimal)).values.upper[0] == expected


def test_thousands_separators_are_noted(read):
    notes = use("y", read("a;y\n0,5;1.234\n1;2\n")).notes
    assert notes == ("1 row of y read with '.' as a thousands separator (row 2).",)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1,234 2", "ambiguous .* row 2: '1,234'.*--decimal"),
        ("1.234 2", "ambiguous .* row 2: '1.234'.*--decimal"),
        ("1,5 2,5 3.5", "decimal comma in row 4"),
        ("01/02/2024 03/02/2024", "day or the month first in rows 2, 3.*--dayfirst"),
        ("13/02/2024 14/02/2024 02/15/2024", "not a date with the day first in row 4"),
        ("2024-02-01 2024-02-03 2024-13-02", "not a date in row 4"),
        ("2024-02-01 2024-02-30", "not a date in row 3"),
        ("2024-02-01 2024-02-02 soon", "not a date in row 4"),
    ],
)
def test_doubts_stop_only_the_fits_that_use_the_column(read, cells, message):
    table = read("x;y\n" + "".join(f"{cell};7\n" for cell in cells.split()))
    assert table["x"].tolist() == cells.split()
    assert use("y", table).values.exact.all()
    with pytest.raises(DataError, match=message):
        read_response("y", table, positive=True, predictors=["x"])
    assert read_response("y", table.assign(x=1.0), positive=True, predictors=["x"])


@pytest.mark.parametrize(
    ("first", "second", "dayfirst"),
    [
        ("2024/2/1", "2024/3/1", None),
        ("01.02.2024", "13.02.2024", None),
        ("2/1/2024", "2/13/2024", None),
        ("01/02/24", "02/02/24", True),
        ("02/01/2024", "02/02/2024", False),
        ("2024-02-01", "2024-03-01", True),
        ("1 Feb 2024", "", None),
        ("01-FEB-24", "01-MAR-24", None),
        ("February 1, 2024", "Sept 1, 2024", None),
        ("45323", "", None),
        ("20240201", "20240301", None),
    ],
)
def test_dates(read, first, second, dayfirst):
    table = read(f"SampleDate;y\n{first};1\n{second};2\n", dayfirst=dayfirst)
    assert table.loc[2, "SampleDate"] == pd.Timestamp("2024-02-01")


def test_times_of_day(read):
    table = read("t,y\n2/13/2024 1:05 PM,1\n2024-02-13T14:05:00+01:00,2\n2024-02-13,3\n")
    assert table["t"].dt.strftime("%d %H:%M").tolist() == ["13 13:05", "13 13:05", "13 00:00"]


def test_only_a_date_column_holds_day_numbers(read):
    assert read("cycles,y\n45323,1\n45324,2\n")["cycles"].tolist() == [45323, 45324]


def test_a_workbook_gives_the_same_table(workbook):
    day = datetime.date
    rows = [
        [],
        [None, "Quarterly report"],
        [None, "well", "date", "conc", "depth", "nd"],
        [None, "Süd", day(2021, 3, 14), "<0,5", 1.5, True],
        [None, "Süd", day(2021, 4, 2), 1.25, 12, False],
        [None, "Nord", day(2021, 5, 1), 3, None, False],
        [None, "Nord", "30.06.2021", ">20,5", "7,25", False],
    ]
    path = workbook(
        Empty=[], About=[["Issued by the lab"]], Results=rows, Lists=[["a"], [1]], hidden=["Lists"]
    )
    assert_clean(read_table(path), [4, 5, 6, 7])


def test_a_workbooks_own_numbers_have_no_decimal_mark(workbook):
    table = read_table(workbook(a=[["y"], [1.234], ["<0,5"]]))
    assert use("y", table).values.upper.tolist() == [1.234, 0.5]


def test_a_workbooks_error_is_not_a_non_detect(workbook):
    table = read_table(workbook(a=[["y", "lod"], [2, 1], ["#DIV/0!", 1]]))
    with pytest.raises(DataError, match="row 3: '#DIV/0!'"):
        read_response("censored(y, limit=lod)", table, positive=True)


def test_several_sheets_need_a_choice(workbook):
    path = workbook(Lead=[["y"], [1]], Zinc=[["y"], [2]])
    assert read_table(path, sheet="Zinc")["y"].tolist() == [2]
    with pytest.raises(DataError, match="several sheets: Lead, Zinc.*--sheet"):
        read_table(path)
    with pytest.raises(DataError, match="Did you mean 'Zinc'"):
        read_table(path, sheet="zinc")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("well,conc\n", "no data under its header"),
        ("1.5\n2.5\n3.5\n", "no header: row 1"),
        ("A,1.5\nB,2.5\n", "no header: row 1"),
        ("well,conc\nA,1\nB,2,5\nC,3,5\nD,4,5\n", "more cells .* rows 3, 4, 5"),
        ("well,conc,note\nA,1,\nB,2,5,\n", "more cells .* row 3"),
        ('well,conc\nA,1\n"B,2\nC,3\n', "row 3 .* quotation mark"),
        ("well,conc\nA,1\nB,2\nC,3\nTotal,6\n", "Row 5 .* may be a summary"),
        ("well,conc\nA,1\nB,2\nC,3\n,6\n", "Row 5 .* may be a total"),
        (gzip.compress(CLEAN.encode(), mtime=0), "neither text nor a workbook"),
        (bytes(range(256)), "neither text nor a workbook"),
        (b"PK\x03\x04 cut short", "Cannot open .* as a workbook"),
    ],
)
def test_bad_files(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_bad_paths_and_options(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("results.csv", CLEAN)
    for path, message in [
        (tmp_path / "absent.csv", "No such file"),
        (tmp_path, "Is a directory"),
        (tmp_path / "download.zip", "unpack it"),
        (pd.DataFrame(), "not a DataFrame"),
    ]:
        with pytest.raises(DataError, match=message):
            read_table(path)
    for option in ("sheet", "decimal", "dayfirst"):
        with pytest.raises(DataError, match=option):
            read(CLEAN, **{option: "x"})


@pytest.mark.parametrize(
    ("start", "limit"),
    [(b"y\n1\n", limits.MAX_TEXT_BYTES), (b"PK\x03\x04", limits.MAX_WORKBOOK_BYTES)],
)
def test_a_file_past_the_limit_is_refused(tmp_path, start, limit):
    with (tmp_path / "huge").open("wb") as sparse:
        sparse.write(start)
        sparse.truncate(2 * limit)
    with pytest.raises(DataError, match=f"is {2 * limit // 10**6} MB, and the limit"):
        read_table(tmp_path / "huge")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('id,conc,site\nS1,1.2,Pit\nS2,3,"\nS3,400,"\nS4,5,Yard\nS5,2,"\nS6,<1,"\n', "rows 3, 5"),
        ('well,conc\nMW1,<0.5\n"MW2,1.2\nMW3,3.4\nMW4",<0.5\n', "row 3"),
    ],
)
def test_rows_swallowed_by_quotation_marks_are_refused(read, text, rows):
    with pytest.raises(DataError, match=f"whole rows of data in {rows} of"):
        read(text)


@pytest.mark.parametrize("text", ["At noon.\nAt last, home.", "Yes, at noon.\nAt last, home."])
def test_text_of_two_lines_before_the_results_is_read(read, text):
    assert read(f'id,text,y\n1,Short,3.1\n2,"{text}",4.4\n')["y"].tolist() == [3.1, 4.4]


def test_a_comment_of_several_lines_is_read(read):
    comment = "cloudy\n2 bottles, both cold, sealed\n12"
    assert read(f'id,conc,note\nA,1,\nB,2,"{comment}"\nC,3,\n')["conc"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "label", ["Detection limit", "Drinking water standard", "Guideline", "RL", "LOD", "MCL (EPA)"]
)
def test_limits_and_standards_are_not_samples(read, label):
    table = read(CLEAN.replace("nd\n", f"nd\n{label},,100,,\n"))
    assert_clean(table, [3, 4, 5, 6])
    assert "limit or standard (row 2)" in table.attrs["skipped"][0]


def test_rows_that_only_resemble_limits_are_never_skipped(read):
    with pytest.raises(DataError, match="Row 3 .* 'RL', may be a limit"):
        read("site,conc\nA,1\nRL,2\nB,3\n")
    assert len(read("site,conc\nRL,1\nRL,2\nStandard,3\nGuideline Creek,4\n")) == 4
    assert len(read("conc,lod\n2,1\nbelow detection limit,1\n3,1\n")) == 3


@pytest.mark.parametrize(
    ("top", "spelling"),
    [
        ("y,RL\nug/L,{}\n", "censored(y, limit=RL)"),
        ("y (ug/L),RL [{}]\n", "censored(`y (ug/L)`, limit=`RL [{}]`)"),
    ],
)
def test_stated_units_are_compared_and_carried(read, top, spelling):
    def response(unit):
        table = read(top.format(unit) + "ND,0.5\n1.2,0.5\n3.4,0.5\n")
        return read_response(spelling.format(unit), table, positive=True)

    assert response("µg/l").unit == "ug/L"
    with pytest.raises(DataError, match="mixes 2 units: ug/L in the column y.*mg/L in the"):
        response("mg/L")


@pytest.mark.parametrize("header", ["Unité", "Einheit", "Eenheid", ""])
def test_a_column_of_units_is_known_by_its_content(read, header):
    with pytest.raises(DataError, match="mixes 2 units"):
        use("y", read(f"id,y,{header}\nA,1,mg/L\nB,2,ug/L\nC,3,ug/L\n"))


def test_other_units_are_not_the_responses(read):
    assert use("`Result(s)`", read("Result(s),Flow unit\n1,L/s\n2,L/min\n")).unit is None


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Checked by JS,", "subheading or footer in row 6"),
        ("Well A,\nS5,3", "subheading or footer in row 6"),
        ("S5,#N/A", "cannot be read in row 6: '#N/A'"),
    ],
)
def test_only_a_samples_blank_is_a_non_detect(read, row, message):
    def response(text):
        return read_response("censored(y, limit=1)", read(text), positive=True)

    samples = "id,y\nS1,2\nS2,\nS3,4\nS4,\n"
    assert response(samples).values.left.sum() == 2
    with pytest.raises(DataError, match=message):
        response(f"{samples}{row}\n")


@pytest.mark.parametrize("month", ["2020-02", "Feb-20", "February 2020"])
def test_months_in_a_date_column(read, month):
    table = read(f"date,season,y\n{month},{month},1\n{month},{month},2\n")
    assert table.loc[2].tolist() == [pd.Timestamp("2020-02-01"), month, 1]
    assert "month and year" in table.attrs["notes"]["date"]


@pytest.mark.parametrize(
    "top",
    ["Sample,Date,Lead,,Zinc\n,,Result,Q,Result\n", ",,Lead,,Zinc\nId,Date,Result,Q,Result\n"],
)
def test_a_header_of_two_rows_is_named(read, top):
    with pytest.raises(JagsflowError, match="header of two rows"):
        use("Lead", read(top + "A,2020-01-01,1,U,3\nB,2020-01-02,2,,4\nC,2020-01-03,5,,6\n"))


def test_too_many_lines_are_refused_before_parsing(read):
    # Parsing would stop at the open quotation mark, with another message.
    with pytest.raises(DataError, match="rows, and the limit is"):
        read('"y\n' + "1\n" * (limits.MAX_ROWS + 200))


def test_a_file_that_may_not_be_read(monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(DataError, match="denied. Get permission"):
        patch.setattr("pathlib.Path.open", denied)
        read_table("results.csv")


def test_a_file_that_is_not_utf8_is_named(read):
    text = "site,y\nŁódź,1\nPlzeň,2\n"
    assert "is not UTF-8" in use("y", read(text, "cp1250")).notes[0]
    assert not use("y", read(text)).notes


@pytest.mark.parametrize("encoding", ["cp1250", "windows-1250", "iso-8859-2", "utf-16-le"])
def test_a_stated_encoding(tmp_path, encoding):
    (path := tmp_path / "results.csv").write_bytes("site,y\nŁódź,1\nŤuhýk,2\n".encode(encoding))
    table = read_table(path, encoding=encoding)
    assert table["site"].tolist() == ["Łódź", "Ťuhýk"]
    assert not use("y", table).notes
    with pytest.raises(DataError, match="is not utf-8 text"):
        read_table(path, encoding="utf-8")
    with pytest.raises(DataError, match="encoding must be a name"):
        read_table(path, encoding="polish")


def test_two_digit_years_lie_in_the_past(read):
    table = read("date,y\n15/01/62,1\n15/01/68,2\n15/01/75,3\n15/01/04,4\n")
    assert table["date"].dt.year.tolist() == [1962, 1968, 1975, 2004]
    assert "as 19xx (rows 2, 3, 4)" in table.attrs["notes"]["date"]


def test_two_digit_years_on_both_sides_of_today_are_refused(read):
    now = datetime.date.today().year
    table = read("date,y\n" + "".join(f"15/01/{(now + k) % 100:02},1\n" for k in range(-3, 5)))
    with pytest.raises(DataError, match="either century"):
        read_response("y", table, positive=True, predictors=["date"])


@pytest.mark.parametrize("width", ["1s", "12s12s", "?"])
def test_a_usgs_file_as_downloaded(read, width):
    comments = "".join(f"# {code:05} - Iron, water, filtered, ug/l\n" for code in range(150))
    rows = f"site_no\tr00608\tp00608\n15s\t{width}\t12s\n"
    rows += "01\t<\t0.01\n01\tV\t0.04\n01\tM\t\n01\tE\t0.02\n"
    table = read(comments + rows)
    response = read_response("censored(p00608, qualifier=r00608)", table, positive=True)
    assert response.values.upper.tolist() == [0.01, 0.04, np.inf, 0.02]
    assert any(isinstance(note, Caution) and "is M" in note for note in response.notes)
    limited = "censored(p00608, qualifier=r00608, limit=0.01)"
    assert read_response(limited, table, positive=True).values.left.tolist() == [1, 0, 1, 0]


def test_r_writes_row_names_and_quotes_between_spaces(read):
    table = read('"arm" "weeks"\n"1" "low dose" 6\n"2" "control" 9\n"3" "control" NA\n')
    assert table["arm"].tolist() == ["low dose", "control", "control"]
    assert table["weeks"].dropna().tolist() == [6, 9]
    with pytest.raises(DataError, match="spaces between its cells.* row 3"):
        read("arm weeks status\n1 6 1\n2 9\n1 4 0\n")


def test_spaces_inside_one_column_do_not_split_it(read):
    cells = ["0.5 U", "1.2 J", "< 3", "4 mg/L", "not detected"]
    assert read("\n".join(["the result", *cells]))["the result"].tolist() == cells


@pytest.mark.parametrize("cells", ["1.234 2.500", "01/02/2024 03/02/2024"])
def test_a_doubt_outlives_pandas(read, cells):
    table = read("id;x;y\n" + "".join(f"A{n};{x};7\n" for n, x in enumerate(cells.split())))
    others = pd.DataFrame({"id": ["A0", "A1"], "z": [1, 2]})
    for changed in (
        others.merge(table[["id", "x", "y"]]),
        pd.concat([table, table.assign(y=8)]),
        {"x": table["x"], "y": table["y"]},
    ):
        with pytest.raises(DataError, match="--decimal|--dayfirst"):
            read_response("y", changed, positive=True, predictors=["x"])
