"""Censored values, lab notation and data for dinterval."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

from jagsflow import Censored, DataError, JagsflowWarning, ModelError

MIXED = Censored([2, None, 5, 1, None], [2, 0.5, None, 3, None])


def pairs(values):
    return list(zip(values.lower.tolist(), values.upper.tolist(), strict=True))


def test_each_row_is_of_one_kind():
    kinds = [MIXED.exact, MIXED.left, MIXED.right, MIXED.interval, MIXED.missing]
    assert_array_equal(kinds, np.eye(5, dtype=bool))
    assert str(MIXED) == "1 measured, 1 below 1 limit, 1 above 1 limit, 1 in an interval, 1 missing"


def test_subsets_and_pickles():
    assert MIXED[1] == Censored([None], [0.5])
    assert MIXED[MIXED.exact] != MIXED
    assert pickle.loads(pickle.dumps(MIXED)) == MIXED


def test_below_keeps_a_value_on_its_limit_measured():
    assert pairs(Censored.below([nan, 0.5, 1, 3], 1)) == [(-inf, 1), (-inf, 1), (1, 1), (3, 3)]
    assert pairs(Censored.below([1, 1], [0.5, 2])) == [(1, 1), (-inf, 2)]


def test_from_flags():
    values = Censored.from_flags([1, 2, 3], left=["yes", "no", "No"], right=[0, 0, 1])
    assert pairs(values) == [(-inf, 1), (2, 2), (3, inf)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Censored([1, 5], [2, 3]), "reversed in row 1: '5 to 3'"),
        (lambda: Censored([inf], [inf]), "infinite in row 0"),
        (lambda: Censored([1, 2], [1, 2, 3]), "lower has 2, upper has 3"),
        (lambda: Censored([], []), "no rows"),
        (lambda: Censored([[1]], [[1]]), "not one column"),
        (lambda: Censored(pd.Series([1], [7]), pd.Series([1], [8])), "different indexes"),
        (lambda: Censored.below(pd.Series([nan], ["w7"]), nan), "no finite limit in row w7"),
        (lambda: Censored.from_flags([1], left=[1], right=[1]), "Both left and right"),
        (lambda: Censored.from_flags([1], left=["maybe"]), "unknown flag in row 0: 'maybe'"),
        (lambda: Censored.from_flags([1, 2], left=[True, None]), "left is blank in row 1"),
        (lambda: Censored.from_flags([nan], left=[True]), "no finite limit"),
    ],
)
def test_bad_values(make, message):
    with pytest.raises(DataError, match=message):
        make()


NOTATION = {
    (1.2, 1.2): ["1.2", "1,2", " 1.2\xa0", "1.2 J", "=1.2", "12e-1", "1.2 mg/L", "1.2 (J)"],
    (-inf, 0.5): ["<0.5", "< .5", "≤0,5", "<=0.5", "0.5 U", "0.5UJ", "<0.5 mg/L", "ND (0.5)"],
    (-inf, 0.001): ["<1e-3", "＜0.001", "0.001 mg/L U"],
    (2419.6, inf): ["> 2419.6", "≥2,419.6", "GT 2419.6", ">2 419,6"],
    (2.3, 5): ["[2.3-5]", "[2.3, 5]", "(2,3; 5)", "[2.3 – 5] ppm"],
    (-3, -1): ["[-3--1]"],
    (-inf, 9): ["ND", "n.d.", "BDL", "<LOD", "< LOQ", "not detected", "", None, nan],
    (-inf, inf): ["1.2 R", "NS", "Not Reported"],
}


@pytest.mark.parametrize(
    ("text", "bounds"), [(text, bounds) for bounds, texts in NOTATION.items() for text in texts]
)
def test_lab_notation(text, bounds):
    assert pairs(Censored.parse([text], limit=9)) == [bounds]


def test_a_blank_without_a_limit_is_missing():
    assert pairs(Censored.parse(["", 2, "<1"])) == [(-inf, inf), (2, 2), (-inf, 1)]


@pytest.mark.parametrize(
    ("texts", "decimal", "first"),
    [
        (["1,234", "0,5"], None, 1.234),
        (["1,234", "0.5"], None, 1234),
        (["1,234"], ",", 1.234),
        (["1,234"], ".", 1234),
        (["1.234"], None, 1.234),
    ],
)
def test_one_decimal_mark_serves_the_column(texts, decimal, first):
    assert Censored.parse(texts, decimal=decimal).upper[0] == first


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1", "ND"], "non-detect with no limit in row 1"),
        (["1", "1,234"], "ambiguous .* row 1"),
        (["1.234", "2.345", "2,5"], "ambiguous"),
        (["1.5", "2.5", "3,5"], "decimal point in row 2"),
        (["1 mg/L", "2 µg/L"], "mixes 2 units: mg/L in row 0; µg/L in row 1"),
        (["[5-2]"], "reversed"),
        (["1e999"], "infinite"),
        *[
            (["1", text], "cannot be read")
            for text in ["5 X", "5<", "(5)", "1-2", "<>1", "10³", True]
        ],
    ],
)
def test_bad_notation(texts, message):
    with pytest.raises(DataError, match=message):
        Censored.parse(texts)


def test_spellings_of_one_unit_agree():
    assert Censored.parse(["1 µg/L", "2 ug/l", "3 μg / L"]).upper.tolist() == [1, 2, 3]


def test_dinterval_gives_the_textbook_data():
    given = Censored.below([nan, 1, 3], 1).dinterval()
    assert given.data["N"] == 3
    assert_array_equal(given.data["x"], [nan, 1, 3])
    assert_array_equal(given.data["LOD"], [1, 1, 1])
    assert_array_equal(given.data["isAboveLOD"], [0, 0, 1])


def test_dinterval_has_two_cuts_when_there_are_intervals():
    with pytest.warns(JagsflowWarning, match="y is missing in row 4"):
        data = MIXED.dinterval("y", "code", "cuts").data
    assert data["cuts"].shape == (5, 2)
    assert data["cuts"][3].tolist() == [1, 3]
    assert_array_equal(data["code"], [1, 0, 2, 1, nan])


def test_inits_differ_between_chains_and_follow_the_seed():
    given = Censored.below([nan, 3], 1).dinterval()
    starts = [chain["x"][0] for chain in given.inits(4, seed=1)]
    assert len(set(starts)) == 4
    assert starts == [chain["x"][0] for chain in given.inits(4, seed=1)]


def test_dinterval_refusals():
    with pytest.raises(DataError, match="outside the support .* row 0"):
        Censored.below([nan, 3], -1).dinterval()
    with pytest.raises(ModelError, match="must differ"):
        MIXED[:2].dinterval(name="N")
    with pytest.raises(ModelError, match="chains"):
        MIXED[:2].dinterval().inits(0)
