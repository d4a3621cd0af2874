"""Limits of detection and quantitation, blanks and stand-ins. All data here are made up."""

import pytest
from numpy import inf, nan

import jagsflow as jf
from jagsflow.core.errors import Caution, Note
from jagsflow.data.response import read_response


def read(spelling, columns, **options):
    return read_response(spelling, columns, positive=True, **options)


def pairs(response):
    return list(zip(response.values.lower.tolist(), response.values.upper.tolist(), strict=True))


def cautions(response):
    assert all(isinstance(note, Note) for note in response.notes)
    return " ".join(note for note in response.notes if isinstance(note, Caution))


@pytest.mark.parametrize(
    ("cell", "code", "bounds"),
    [
        *[(cell, "", (-inf, 0.1)) for cell in ["<LOD", "ND", "< MDL", "below detection limit"]],
        *[(cell, "", (0.1, 0.5)) for cell in ["<LOQ", "DNQ", "trace", "BLQ", "<RL", "0.3 DNQ"]],
        ("<0.3", "", (-inf, 0.3)),
        ("Detected but < 0.5", "", (0.1, 0.5)),
        ("detected, but below LOQ", "", (0.1, 0.5)),
        ("0.3", "J", (0.3, 0.3)),
        ("0.1", "D", (-inf, 0.1)),
        ("0.05", "D", (-inf, 0.1)),
        ("0.5", "Q", (0.1, 0.5)),
        ("", "Q", (0.1, 0.5)),
        ("2", "Q", (0.1, 2)),
    ],
)
def test_two_limits(cell, code, bounds):
    columns = {"x": [cell, "1.2"], "q": [code, ""], "LOD": 0.1, "LOQ": 0.5}
    assert pairs(read("censored(x, qualifier=q, lod=LOD, loq=LOQ)", columns))[0] == bounds
    if not code:
        assert pairs(read("censored(x, lod=0.1, loq=0.5)", {"x": [cell, "1.2"]}))[0] == bounds


def test_a_missing_lod_leaves_the_loq():
    columns = {"x": ["<LOQ", "ND", "1"], "a": nan, "b": 0.5}
    assert pairs(read("censored(x, lod=a, loq=b)", columns))[:2] == [(-inf, 0.5)] * 2


@pytest.mark.parametrize(
    ("spelling", "cells", "message"),
    [
        ("censored(x, limit=LOD)", ["<LOQ", "1"], "lod= and loq="),
        ("censored(x, limit=0.1)", ["<LOQ", "<LOD"], "lod= and loq="),
        ("censored(x, lod=LOD)", ["<LOQ", "1"], "loq="),
        ("censored(x, limit=0.1)", ["0.3 DNQ", "1"], "lod= and loq="),
        ("x", ["0.3 DNQ", "1"], "loq="),
        ("censored(x, lod=LOQ, loq=LOD)", ["<LOQ", "1"], "swap"),
        ("censored(x, qualifier=q, lod=LOD, loq=LOQ)", ["40", "1"], "diluted"),
        ("x", ["TNTC", "1"], "above a limit that is not given"),
        ("censored(x, limit=1)", ["TNTC", "40"], "seems to be a lower limit"),
        ("censored(x, limit=300)", ["TNTC", "ND"], "seems to be a lower limit"),
        ("x", ["*0.5", "1"], r"in row 0: '\*0.5'.*footnote mark"),
        ("x", ["<0.5†", "1"], "in row 0: '<0.5†'.*footnote mark"),
        ("censored(x, left=f, limit=1)", ["1-2", "3"], "cannot be read"),
    ],
)
def test_a_limit_never_serves_for_another(spelling, cells, message):
    columns = {"x": cells, "LOD": 0.1, "LOQ": 0.5, "q": ["D", ""], "f": [1, 0]}
    with pytest.raises(jf.DataError, match=message):
        read(spelling, columns)


def test_a_fit_with_two_limits_is_that_of_the_intervals():
    x = ["<LOD", "<LOQ", "1.2", "3.4", "<LOQ", "0.8"]
    same = jf.Censored([None, 0.1, 1.2, 3.4, 0.1, 0.8], [0.1, 0.5, 1.2, 3.4, 0.5, 0.8])
    found = jf.mle("censored(x, lod=0.1, loq=0.5) ~ 1", {"x": x})
    assert found.loglik == jf.mle("x ~ 1", {"x": same}).loglik


@pytest.mark.parametrize(
    ("cell", "limit", "upper"),
    [
        (0.2, 0.28, 0.28),
        (0.07, 0.1, 0.1),
        (3.5, 5, 5),
        (0.13, 0.25, 0.25),
        (-88, 0.5, 0.5),
        ("*", 0.5, 0.5),
        ("*0.3", 0.5, 0.3),
        (4, 5, 4),
        (0.9, 0.5, 0.9),
    ],
)
def test_a_flagged_stand_in_gives_way_to_the_limit(cell, limit, upper):
    response = read(f"censored(y, left=f, limit={limit})", {"y": [cell, 9], "f": [1, 0]})
    assert pairs(response) == [(-inf, upper), (9, 9)]


def test_codes_in_the_place_of_a_value():
    columns = {"y": [9999, 2.7], "mdl": [0.5, 0.4]}
    assert pairs(read("censored(y, left=y == 9999, limit=mdl)", columns))[0] == (-inf, 0.5)
    spelling = 'censored(y, right=y == "full", limit=2000)'
    assert pairs(read(spelling, {"y": ["full", "<1", "8"]})) == [(2000, inf), (-inf, 1), (8, 8)]


@pytest.mark.parametrize("word", ["n/a", "NA", "-"])
def test_no_value_beside_written_non_detects_is_never_one(tmp_path, word):
    (path := tmp_path / "results.csv").write_text(f"id,y\nA,ND\nB,{word}\nC,2\n")
    table = jf.read_table(path)
    with pytest.raises(jf.DataError, match=f"row 3: '{word}'"):
        read("censored(y, limit=1)", table)
    dropped = read("censored(y, limit=1)", table, missing="drop")
    assert pairs(dropped) == [(-inf, 1), (-inf, inf), (2, 2)]


def test_an_empty_cell_beside_written_non_detects_draws_a_caution():
    assert "row 1" in cautions(read("censored(y, limit=1)", {"y": ["ND", None, "2"]}))
    assert read("censored(y, limit=1)", {"y": ["ND", None, 2]}, missing="drop").values.missing[1]


@pytest.mark.parametrize("extra", [">10", "<0.5", "[1-2]"])
def test_one_censored_cell_does_not_explain_blanks(extra):
    with pytest.raises(jf.DataError, match="blank in rows 0, 2"):
        read("y", {"y": [None, "2", None, "3", extra]})


@pytest.mark.parametrize("fill", [0.28, 0.14, 0.2])
def test_one_blank_does_not_excuse_substituted_values(fill):
    with pytest.raises(jf.DataError, match="already substituted"):
        read("censored(y, limit=0.28)", {"y": [fill] * 4 + [0.9, 1.3, nan]})


def test_values_on_the_limit_are_honest_among_many_non_detects():
    assert not cautions(read("censored(y, limit=0.01)", {"y": ["ND"] * 9 + [0.01] * 4 + [0.03]}))


def test_a_pile_on_the_minimum_draws_a_caution_in_its_own_group():
    y = [0.25] * 5 + [1.37, 4.82, 0.93, 2.61, 7.15]
    response = read("y", {"y": y}, lenient=True)
    assert "5 of 10 values of y equal the minimum, 0.25" in cautions(response.take(range(10)))
    assert not cautions(response.take(range(4, 10)))
    assert not cautions(read("censored(y)", {"y": y}))


def test_halves_of_an_unused_limit_draw_a_caution():
    columns = {"y": [0.1, 0.25, 0.4, 3.1, 2.2, 5.7], "MDL": [0.2, 0.5, 0.8, 0.5, 0.5, 0.2]}
    assert "3 of 6 values of y equal half of the limit MDL" in cautions(read("y", columns))


@pytest.mark.parametrize("limit", [5, 5e-6])
def test_a_limit_far_from_every_value_draws_a_caution(limit):
    response = read(f"censored(y, limit={limit})", {"y": ["ND", 0.007, 0.012, 0.03]})
    assert "Check that it is in the unit of y" in cautions(response)


def test_lower_case_usgs_remarks_are_not_k_and_r():
    response = read("censored(y, qualifier=q)", {"y": [1, 2, 3, 4], "q": ["k", "r", "K", "R"]})
    assert pairs(response) == [(1, 1), (2, 2), (-inf, 3), (-inf, inf)]
    assert read("y", {"y": [1, 2, 3], "val_qual": ["k", "r", ""]}).values.exact.all()
    with pytest.raises(jf.DataError, match="lower-case k or r.* row 1"):
        read("censored(y, qualifier=q)", {"y": [1, 2], "q": ["u", "r"]})
