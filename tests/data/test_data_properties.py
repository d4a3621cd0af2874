"""What holds for any input."""

import csv
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jagsflow import Censored, JagsflowError, read_table, read_wqp
from jagsflow.data.response import read_response
from jagsflow.data.wqp import account

quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def joined(*pieces, most):
    piece = st.sampled_from(pieces) | st.sampled_from(pieces) | st.characters(codec="utf-8")
    return st.lists(piece, max_size=most).map("".join)


CELL_PIECES = [*'0125.,-<>[]" ', "234", "e999", "ND", "U", "R", "mg/L", "inf", "TRUE", "NA", "٣"]
DATE_PIECES = ["1/2/2024", "2024-02-30", "0001-01-01", "3 Feb 24", " 25:61", " 1:05", "+99:00"]
cells = joined(*CELL_PIECES, *DATE_PIECES, "Total", "Mean", most=4)
anything = cells | st.floats() | st.integers() | st.booleans() | st.none()
magnitudes = st.floats(1e-100, 1e100)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "any.csv"


def write(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


@quick
@given(st.lists(anything, max_size=4), st.none() | anything, st.sampled_from([None, ".", ","]))
def test_parse_gives_bounds_or_its_own_error(texts, limit, decimal):
    with suppress(JagsflowError):
        values = Censored.parse(texts, limit, decimal)
        assert len(values) == len(texts)
        assert (values.lower <= values.upper).all()


@quick
@given(
    st.sampled_from(["censored(", "interval(", "Surv(", ""]),
    joined(*"ab,,=`'!1)", "limit=", "left=", "type=", "==", "<", most=7),
)
def test_any_left_side_raises_only_our_errors(call, arguments):
    with suppress(JagsflowError):
        table = {"a": [1, 2], "b": [1, 0]}
        assert len(read_response(f"{call}{arguments})", table, positive=True).values) == 2


@quick
@given(
    st.sampled_from(
        ["a", "interval(a, b)", "Surv(a, b)", "Surv(a, b > 1)", "censored(a, left=b == 1)"]
        + [f"censored(a, {key}=b)" for key in ("limit", "left", "detected", "cens", "qualifier")]
    ),
    st.lists(st.tuples(anything, anything), min_size=1, max_size=3),
)
def test_any_cells_give_a_positive_response_or_our_error(spelling, rows):
    with suppress(JagsflowError):
        table = dict(zip("ab", zip(*rows, strict=True), strict=True))
        response = read_response(spelling, table, positive=True)
        assert (response.values.upper > 0).all()
        assert response.notes or not response.values.missing.any()


@quick
@given(st.binary(max_size=40) | joined(*CELL_PIECES, *",;\t\n\n\nab", most=25).map(str.encode))
def test_any_bytes_raise_only_our_errors(path, content):
    path.write_bytes(content)
    with suppress(JagsflowError):
        assert read_table(path).columns.is_unique


@quick
@given(st.lists(st.lists(cells, max_size=2), max_size=5))
def test_every_row_of_a_file_is_read_or_listed(path, rows):
    write(path, [["date", "y"], ["1", "2"], ["3", "4"], *rows, ["5", "6"]])
    with suppress(JagsflowError):
        table = read_table(path)
        skipped = sum(int(note.split()[0]) for note in table.attrs["skipped"])
        assert len(table) + skipped == len(rows) + 3


@quick
@given(
    st.lists(st.tuples(st.sampled_from(["", "<", ">"]), magnitudes), min_size=1, max_size=6),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([".", ","]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_results_survive_any_way_of_saving(path, results, separator, mark, encoding):
    results = [("<", 0.5), *results]
    rows = [["Süd", f"{sign}{number!r}".replace(".", mark)] for sign, number in results]
    write(path, [["well", "y"], *rows], encoding, delimiter=separator)
    values = read_response("y", read_table(path), positive=True).values
    assert values == Censored(
        [None if sign == "<" else number for sign, number in results],
        [None if sign == ">" else number for sign, number in results],
    )


@quick
@given(st.lists(st.tuples(cells, cells, st.sampled_from(["", "Not Detected"]), cells), max_size=3))
def test_every_portal_row_is_usable_or_has_a_reason(path, rows):
    header = ["Result_Characteristic", "Result_Measure", "Result_MeasureUnit"]
    header += ["Result_ResultDetectionCondition", "DetectionLimit_MeasureA"]
    write(path, [header, *[["Lead", "1", "mg/L", "", "1"]] * 2, *[["Lead", *row] for row in rows]])
    with suppress(JagsflowError):
        table = read_wqp(path)
        assert account(table)[0].startswith(f"{len(rows) + 2} rows")
        response = read_response("result", table, positive=False, lenient=True)
        assert response.values.missing.tolist() == table["excluded"].notna().tolist()


@quick
@given(
    st.lists(
        st.tuples(st.integers(0, 3), magnitudes, st.floats(1.001, 1e6)), min_size=1, max_size=6
    ),
    st.booleans(),
)
def test_dinterval_starts_lie_inside_their_bounds_and_agree_with_the_codes(rows, negative):
    bounds = [[(x, x), (-np.inf, x), (x, np.inf), (x, x * ratio)][kind] for kind, x, ratio in rows]
    lower, upper = np.array(bounds).T
    values = Censored(-upper, -lower) if negative else Censored(lower, upper)
    floor, hidden = -np.inf if negative else 0, ~values.exact
    made = values.dinterval(support=(floor, np.inf))
    cuts = made.data["LOD"].reshape(len(rows), -1)
    assert np.isfinite(cuts).all()
    assert (np.diff(cuts) > 0).all()
    for chain in made.inits(2, seed=1):
        start = chain["x"]
        assert np.isnan(start[~hidden]).all()
        assert ((np.maximum(values.lower, floor) < start) & (start < values.upper))[hidden].all()
        x = np.where(hidden, start, made.data["x"])
        assert (x[:, None] > cuts).sum(axis=1).tolist() == made.data["isAboveLOD"].tolist()
