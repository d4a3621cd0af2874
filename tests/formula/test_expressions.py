"""R's operators, and what a variable says of itself."""

import pandas as pd
import pytest

from jagsflow.core.weights import unit_weights
from jagsflow.formula.right_side import read_right_side

TABLE = pd.DataFrame({"t": [5.0, -3, 11], "u": [2.0, 4, -6]})


def variable(text):
    return read_right_side(text).variables["v0"]


def values(text):
    return [
        float(each) for each in variable(text).evaluate(TABLE, unit_weights(len(TABLE)), {}, {})
    ]


# As R 4.2 evaluates them.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2 * t %% 7", [10, 8, 8]),
        ("t / 2 %% 3", [2.5, -1.5, 5.5]),
        ("t %% u * 2", [2, 2, -2]),
        ("-t %% 7", [2, 3, 3]),
        ("t %% 2^2", [1, 1, 3]),
        ("20 - t %/% 2 * u", [16, 28, 50]),
        ("-t^2", [-25, -9, -121]),
        ("2^-u * t", [1.25, -0.1875, 704]),
        ("t^2^0", [5, -3, 11]),
        ("t - u - 1", [2, -8, 16]),
        ("!t > 0 & u > 0", [0, 1, 0]),
        ("t > 0 | u > 0 & t > 6", [1, 0, 1]),
        ("1 + !t < u", [2, 1, 2]),
        ("2 * t %in% c(5, 10)", [2, 0, 0]),
    ],
)
def test_operators_bind_as_in_r(text, expected):
    assert values(f"I({text})") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "shifted"),
    [
        *[(text, "t") for text in ["t", "center(t)", "I(t - 2000)", "I(1 + (t - 2 * pi))"]],
        *[(text, "t") for text in ["scale(t, scale = FALSE)", "scale(t, 2000, FALSE)"]],
        *[(text, None) for text in ["scale(t)", "I(2000 - t)", "I(-t)", "I(t / 10)", "log(t)"]],
        *[(text, None) for text in ["I(t - u)", "I(t + t)", "factor(t)", "center(t^2)"]],
    ],
)
def test_shifted(text, shifted):
    assert variable(text).shifted == shifted


def test_periodic():
    assert all(variable(t).periodic for t in ["sin(2 * pi * t)", "I(2 * cos(t) * np.sin(u))"])
    assert not any(variable(t).periodic for t in ["t", "I(t * sin(t))", "I(t * cos(pi))"])
