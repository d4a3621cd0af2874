"""Mistakes that are refused, and correct models that must not be. All data are invented."""

import numpy as np
import pandas as pd
import pytest

from jagsflow.core.errors import DataError, JagsflowWarning, ModelError
from jagsflow.own.checks import data as checks
from jagsflow.own.model import prepare
from jagsflow.own.parsed import OwnModel

pytestmark = pytest.mark.filterwarnings("error::jagsflow.JagsflowWarning")

NA = np.nan
CODE = """model {
  for (i in 1:length(code)) {
    code[i] ~ dinterval(y[i], cut[i])
    y[i] ~ dlnorm(m, 1)
  }
  m ~ dnorm(0, 1)
}"""
TWO_CUTS = CODE.replace("cut[i]", "cut[i, ]")
TRUNCATED = CODE.replace("(m, 1)", "(m, 1) T(0.1, )")
COUNTS = CODE.replace("dlnorm(m, 1)", "dpois(exp(m))")
LEFT = {"y": [NA, 3, 4, NA, 9], "cut": [2] * 5, "code": [0, 1, 1, 0, 1]}
SURVIVAL = {"y": [NA, 3, 4, NA, 9], "cut": [7, 3, 4, 5, 9], "code": [1, 0, 0, 1, 0]}
BINNED = {"y": [NA] * 3, "cut": [[1, 2], [2, 4], [1, 5]], "code": [0, 1, 2]}
NEAR, APART = (np.geomspace(least, 9, 20).round(2).tolist() for least in (2.1, 5))
FAR = {"y": [NA, *APART[1:]], "cut": [0.1] * 20, "code": [NA] + [1] * 19}
NO_CODES = CODE.replace("length(code)", "length(y)")
NORMAL = CODE.replace("dlnorm", "dnorm")
BOUNDED = "model { for (i in 1:length(y)) { y[i] ~ dnorm(m, 1) T(lower[i], ) }  m ~ dnorm(0, 1) }"
SEPARATE = """model { for (i in 1:20) { y[i] ~ dnorm(m, 1) }  m ~ dnorm(0, 1)
  for (j in 1:6) { low[j] ~ dnorm(m, 1) T(, 2) } }"""

FOLLOWED = SEPARATE.replace("T(, 2)", "T(last[j], )")

MISTAKES = {
    "T(,) at each survivor's own time": (
        FOLLOWED,
        {"y": NEAR, "last": [3, 8, 4.5, 6, 2.5, 7]},
        "truncate and do not censor.*look like censoring limits",
    ),
    "zeros without codes": (
        NO_CODES.replace("dlnorm", "dnorm"),
        {"y": [0, 3, 4, 0, 9], "cut": [2] * 5},
        "y is 0 in rows 1, 4.*look like non-detects",
    ),
    "codes that are NA": (
        CODE,
        LEFT | {"code": [NA, 1, 1, NA, 1]},
        "both NA in rows 1, 4.*stop at",
    ),
    "survivors' codes that are NA": (
        CODE,
        SURVIVAL | {"code": [NA, 0, 0, NA, 0]},
        "both NA.*stop at",
    ),
    "no codes": (NO_CODES, {"y": [NA] * 5 + NEAR, "cut": [2] * 25}, "no code.*check=False"),
    "non-detects as 0": (NORMAL, LEFT | {"y": [0, 3, 4, 0, 9]}, "equals 0 in rows 1, 4.*NA"),
    "non-detects as 0, beside rows over a second limit": (
        NORMAL.replace("cut[i]", "cut"),
        {"y": [0, 3, 4, 0, NA], "cut": [2, 8], "code": [0, 1, 1, 0, 2]},
        "equals 0 in rows 1, 4",
    ),
    "non-detects as a code": (
        NORMAL,
        LEFT | {"y": [-9, 3, -9, -9, 9], "code": [0, 1, 0, 0, 1]},
        "equals -9 in rows 1, 3, 4",
    ),
    "survivors truncated": (
        BOUNDED,
        {"y": SURVIVAL["y"], "lower": [7, 0, 0, 5, 0]},
        "rows 1, 4.*truncate",
    ),
    "all rows truncated at the limit": (
        BOUNDED,
        {"y": LEFT["y"], "lower": [2] * 5},
        "rows 1, 4.*truncate",
    ),
    "non-detects truncated in a loop of their own": (SEPARATE, {"y": NEAR}, "low is NA.*truncate"),
    "flipped": (CODE, LEFT | {"code": [1, 0, 0, 1, 0]}, r"rows 2, 3, 5.*flipped.*1 - code"),
    "event flag as the code": (
        CODE,
        SURVIVAL | {"code": [0, 1, 1, 0, 1]},
        r"rows 2, 3, 5.*flipped",
    ),
    "one wrong code": (CODE, LEFT | {"code": [0, 1, 0, 0, 1]}, r"row 3: .* has code 1, not 0"),
    "non-detects at the limit": (CODE, LEFT | {"y": [2, 3, 4, 2, 9]}, r"limit in rows 1, 4.*NA"),
    "non-detects at the limit, coded as detected": (
        CODE,
        {"y": [2, 1, 1, 4, 1, 3], "cut": [1] * 6, "code": [1] * 6},
        r"rows 2, 3, 5.*left at their limit.*Set y to NA",
    ),
    "non-detects at half": (CODE, LEFT | {"y": [1, 3, 4, 1, 9]}, r"half the limit in rows 1, 4"),
    "survivors at the limit": (CODE, SURVIVAL | {"y": [7, 3, 4, 5, 9]}, r"rows 1, 4.*Set y to NA"),
    "only some survivors blanked": (
        CODE,
        SURVIVAL | {"y": [NA, 3, 4, 5, 9]},
        r"row 4.*Set y to NA",
    ),
    "top class at the limit": (TWO_CUTS, BINNED | {"y": [NA, NA, 5]}, r"row 3.*Set y to NA"),
    "codes from one": (CODE, LEFT | {"code": [1, 2, 2, 1, 2]}, r"rows 2, 3, 5.*subtract 1"),
    "negative codes": (CODE, LEFT | {"code": [-1, 1, 1, -1, 1]}, r"code is -1 in rows 1, 4"),
    "blank limit": (CODE, LEFT | {"cut": [2, NA, 2, 2, 2]}, r"cut is NA in row 2"),
    "swapped limits": (TWO_CUTS, BINNED | {"cut": [[1, 2], [4, 2], [1, 5]]}, r"row 2 \(4, 2\)"),
    "limit of zero": (CODE, LEFT | {"cut": [0, 2, 2, 2, 2]}, r"row 1, which is impossible.*log"),
    "no whole number fits": (
        COUNTS.replace("cut[i]", "cut[i, ]"),
        BINNED | {"cut": [[1, 2], [2, 2.5], [1, 5]]},
        r"\(2, 2.5\] in row 2.*whole number",
    ),
    "flipped behind a logarithm": (
        CODE.replace("(y[i], cut[i])", "(log(y[i]), log(cut[i]))"),
        LEFT | {"code": [1, 0, 0, 1, 0]},
        r"log\(y\[i\]\) in rows 2, 3, 5.*flipped",
    ),
    "flipped in a matrix": (
        "model { for (i in 1:2) { for (j in 1:2) {"
        " c[i, j] ~ dinterval(y[i, j], 2)  y[i, j] ~ dexp(1) } } }",
        {"y": [[NA, 3], [4, NA]], "c": [[1, 0], [0, 1]]},
        r"rows \[1,2\], \[2,1\].*flipped",
    ),
    "misspelt codes": (
        CODE.replace("length(code)", "5"),
        {"y": LEFT["y"], "cut": LEFT["cut"], "Codes": LEFT["code"]},
        r"no code.*missing at random.*Codes",
    ),
    "fractional count": (COUNTS, LEFT | {"y": [NA, 3, 4.5, NA, 9]}, r"row 3: it is 4.5.*whole"),
    "zero time": ("model { y ~ dweib(v, 1)  v ~ dexp(1) }", {"y": 0}, r"y is impossible"),
    "infinite value": ("model { y ~ dnorm(0, 1) }", {"y": np.inf}, r"it is inf"),
    "more successes than trials": ("model { y ~ dbin(p, 3) p ~ dunif(0, 1) }", {"y": 4}, "0 to 3"),
}


def check_model(code, data, inits=None):
    return checks.check_model(OwnModel(code, data), [inits] if type(inits) is dict else inits or [])


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_in_the_data_is_named(name):
    code, data, message = MISTAKES[name]
    with pytest.raises(DataError, match=message):
        check_model(code, data)
    with pytest.raises(DataError, match=message):
        prepare(code, data, chains=1, seed=1)


CORRECT = {
    "a missing row, and all far above the limit": (CODE, FAR, "19 measured, 1 missing"),
    "a class that is only predicted": (NO_CODES, {"y": FAR["y"], "cut": [7] * 20}, "19 of y"),
    "a missing row of a positive normal": (BOUNDED, {"y": LEFT["y"], "lower": [0] * 5}, "3 of y"),
    "imputation beside the censored rows' probability": (
        SEPARATE.replace("m ~", "six ~ dbin(pnorm(2, m, 1), 6)  m ~"),
        {"y": NEAR, "six": 6},
        "21 observed nodes",
    ),
    "imputation beside dinterval": (
        CODE.replace("m ~", "for (j in 1:2) { low[j] ~ dlnorm(m, 1) T(, 2) }  m ~"),
        LEFT,
        "8 observed nodes",
    ),
    "bins of which the lowest is measured": (
        CODE.replace("cut[i]", "cut"),
        {"y": [1.2, NA, 0.4, 5, NA], "cut": [2, 4, 8], "code": [0, 1, 0, 2, 3]},
        "1 row of y between 2 and 4",
    ),
    "counts of zero under a limit below one": (
        COUNTS,
        LEFT | {"y": [0, 3, 4, 0, 9], "cut": [0.5] * 5},
        "5 measured",
    ),
    "left": (CODE, LEFT, "2 rows of y at or below 2, 3 measured."),
    "limit equals time": (CODE, SURVIVAL, "2 rows of y above their limits (5 to 7), 3 measured."),
    "every event seen": (
        CODE,
        {"y": [3, 4], "cut": [3, 4], "code": [0, 0]},
        "no row of y censored, 2 measured.",
    ),
    "limit of zero for events": (CODE, SURVIVAL | {"cut": [7, 0, 0, 7, 0]}, "2 rows of y above 7"),
    "missing row": (CODE, LEFT | {"code": [NA, 1, 1, 0, 1]}, "3 measured, 1 missing."),
    "measured under the limit": (
        CODE,
        LEFT | {"y": [NA, 3, 4, 2, 9]},
        "1 row of y at or below 2, 4 measured.",
    ),
    "binned": (TWO_CUTS, BINNED, "1 row of y between 2 and 4, 1 row of y above 5."),
    "infinite limits": (
        TWO_CUTS,
        {"cut": [[-np.inf, 2], [3, np.inf]], "code": [1, 1]},
        "2 rows of y between",
    ),
    "count of zero": (COUNTS, LEFT | {"cut": [0] * 5}, "2 rows of y at or below 0"),
    "codes for censored rows only": (
        "model { for (k in 1:2) { c[k] ~ dinterval(y[at[k]], 2) }"
        " for (i in 1:5) { y[i] ~ dexp(1) } }",
        {"y": LEFT["y"], "at": [1, 4], "c": [1, 1]},
        "2 rows of y above 2.",
    ),
    "predicted class": (
        CODE.replace("m ~", "next ~ dlnorm(m, 1)  code.new ~ dinterval(next, 2)  m ~"),
        LEFT,
        "8 observed nodes: 5 of code, 3 of y.",
    ),
    "zero waiting time": ("model { y ~ dgamma(1, r)  r ~ dexp(1) }", {"y": 0}, "1 observed node"),
    "rows past the loop": (
        "model { for (i in 1:2) { y[i] ~ dnorm(0, 1) } }",
        {"y": [1, 2, 3]},
        "not fitted: 1 of y.",
    ),
    "no data": ("model { m ~ dnorm(0, 1) }", {}, "the draws come from the prior"),
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_model_passes_in_silence_and_is_said_back(name):
    code, data, note = CORRECT[name]
    assert note in " ".join(check_model(code, data))


@pytest.mark.parametrize(
    ("code", "data", "inits", "message"),
    [
        (CODE, LEFT | {"y": [NA, 2, 4, NA, 9]}, None, "row 2.*If it was measured"),
        (CODE, LEFT | {"cut": [2, 3, 4, 2, 9]}, None, "rows 2, 3, 5.*If it was measured"),
        (CODE, LEFT | {"y": [5, 2, 4, 3, 9], "code": [1] * 5}, None, "row 2.*If it is censored"),
        (CODE, LEFT | {"y": [NA, 2, 2, NA, 9]}, None, "rows 2, 3.*If it was measured"),
        (
            CODE,
            FAR | {"y": [NA] * 9 + FAR["y"][9:], "code": [NA] * 9 + [1] * 11},
            None,
            "both NA.*If they are censored",
        ),
        (CODE, LEFT | {"y": [0.3, 3, 4, 1.9, 9]}, None, "rows 1, 4.*If they are non-detects"),
        (CODE, LEFT, {"y": [5, NA, NA, 1, NA]}, "outside the censoring interval in row 1"),
        (
            BOUNDED,
            {"y": [NA, *NEAR[1:]], "lower": [2] * 20},
            None,
            "row 1.*truncate and do not censor",
        ),
    ],
)
def test_what_may_be_right_only_warns(code, data, inits, message):
    with pytest.warns(JagsflowWarning, match=message):
        check_model(code, data, inits)


@pytest.mark.parametrize(
    ("code", "inits", "message"),
    [
        (CODE, {"y": [1] * 5}, "rows 2, 3, 5.*Set the initial values to NA"),
        (CODE, {"y": [1, 1]}, r"shape \(2,\), but y has shape \(5,\)"),
        (CODE.replace("m ~", "s <- 2 * m  m ~"), {"s": 1}, "s has an initial value.*computes it"),
        (CODE.replace("m ~ dnorm(0, 1)", "m ~ dexp(1)"), {"m": -1}, "m = -1 is impossible"),
        (TRUNCATED, [{}, {"y": [1, NA, NA, 5, NA]}], r"row 4: y\[4\] = 5.*Start it inside"),
    ],
)
def test_a_mistake_in_the_initial_values_is_named(code, inits, message):
    with pytest.raises(ModelError, match=message):
        check_model(code, LEFT, inits)


def test_checks_can_be_skipped():
    code, data, _ = MISTAKES["flipped"]
    program = prepare(code, data, chains=1, seed=1, check=False)
    assert program.notes == ("All checks skipped, as asked.",)


def test_a_data_frame_may_have_spare_columns_of_text():
    table = pd.DataFrame(LEFT).convert_dtypes().assign(site="north")
    with pytest.warns(JagsflowWarning, match="Unused data: site"):
        program = prepare(CODE, table, chains=1, seed=1)
    np.testing.assert_equal(program.data, LEFT)


def test_text_that_the_model_uses_is_refused():
    with pytest.raises(DataError, match="y holds '<2'"):
        prepare(CODE, LEFT | {"y": ["<2", 3, 4, "<2", 9]}, chains=1, seed=1)
