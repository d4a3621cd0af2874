"""One censored table under any headings, order, codes and fill values. All data are simulated."""

import re

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import jagsflow as jf
from jagsflow.core.errors import Caution
from jagsflow.data.response import read_response

# The result, its flag, its limit, its copy as text, and three columns that say nothing of it.
HEADINGS = [
    ["result", "flag", "RL", "reported", "site", "year", "depth"],
    ["Messwert", "Kennung", "Bestimmungsgrenze", "Befund", "Ort", "Jahr", "Tiefe"],
    ["wynik", "uwagi", "granica", "zapis", "punkt", "rok", "głębokość"],
    ["tulos", "lippu", "määritysraja", "teksti", "paikka", "vuosi", "syvyys"],
    ["測定値", "判定", "下限値", "表記", "地点", "年度", "水深"],
    ["V1", "V2", "V3", "V4", "V5", "V6", "V7"],
]
CODES = [(1, 0), (0, 1), (2, 1), (True, False), ("<", None), ("<", "="), ("U", None), ("*", None)]
CODES += [("alle", "yli"), ("nie", "tak"), (None, "ok"), ("不検出", "検出"), (10, 1)]
FILLS = [1, 1 / 2, 2**-0.5, 1 / 3, 1 / 10]


def censored_table(seed, headings, codes, fill, extras):
    """The table, and the limit of each row that is under one."""
    rng = np.random.default_rng(seed)
    size, unit = rng.choice([12, 25, 60, 300]), 10.0 ** rng.integers(-2, 3)
    limits = rng.choice(
        [[1], [0.6, 1.5], rng.uniform(0.5, 1.5, 40).round(2)][
            rng.integers(2 + ("limit" in extras))
        ],
        size,
    )
    values = rng.lognormal(0.4, 1, size).round(2)
    values[:4], limits[:4] = 0.1, limits[0]  # fewer non-detects leave no evidence
    values[4:8] += 1.5
    low, limits = values < limits, (limits * unit).round(6)
    numbers = np.where(low, limits * fill, values * unit).round(6)
    result, flag, limit, copy, site, year, depth = headings
    columns = {
        result: numbers,
        site: rng.choice(list("ABC"), size),
        year: rng.integers(2018, 2021, size),
        depth: rng.uniform(1, 30, size).round(1),
        flag: [codes[not each] for each in low],
        limit: limits,
        copy: [
            f"<{a:g}" if each else f"{b:g}" for each, a, b in zip(low, limits, numbers, strict=True)
        ],
    }
    absent = [
        name
        for key, name in {"flag": flag, "limit": limit, "copy": copy}.items()
        if key not in extras
    ]
    table = pd.DataFrame(columns).drop(columns=absent)
    return table[rng.permutation(table.columns)], np.where(low, limits, np.nan)


def outcome(text, table):
    """The bounds, unless they are refused, and all that is said against them."""
    try:
        response = read_response(text, table, positive=True)
    except jf.DataError as error:
        return None, str(error)
    return response.values, " ".join(n for n in response.notes if isinstance(n, Caution))


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(
    st.integers(0, 2**32),
    st.sampled_from(HEADINGS),
    st.sampled_from(CODES),
    st.sampled_from(FILLS),
    st.sets(st.sampled_from(["flag", "limit", "copy"]), min_size=1),
    st.sampled_from(["{y}", "censored({y}, left={flag})", "censored({y}, limit={limit})"]),
)
def test_a_censored_table_is_never_misread_in_silence(seed, headings, codes, fill, extras, form):
    # Beside a flag that is named, only a limit can show that a number was filled in.
    extras = extras | {key for key in ("flag", "limit") if key in form or "left" in form}
    table, limits = censored_table(seed, headings, codes, fill, extras)
    low = ~np.isnan(limits)
    flag = f"{headings[1]} == {codes[0] if codes[0] is not None else ''!r}"
    values, said = outcome(form.format(y=headings[0], flag=flag, limit=headings[2]), table)
    if not said:
        assert values.left.tolist() == low.tolist()
        np.testing.assert_allclose(values.upper[low], limits[low])
    elif offer := re.search(r"Write (.*?)(?:, adding| if |\. If|\.$)", said):
        values, said = outcome(offer[1], table)
        assert not said
        # A measured value that equals its limit can be told from a non-detect only by a flag.
        is_tied = table[headings[0]].isin([*limits, *table.get(headings[2], [])]).to_numpy()
        assert (values.left == low)[low | ~is_tied].all()
