"""What the numbers show in any language, and what they do not. All data here are simulated."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy import inf

import jagsflow as jf
from jagsflow.batch.groups import Groups
from jagsflow.core.errors import Caution
from jagsflow.data.response import read_response
from jagsflow.model.request import Request

rng = np.random.default_rng(1)
TRUE = rng.lognormal(0.3, 1, 40).round(3)
LIMIT = rng.uniform(0.5, 1, 40).round(2)
LOW, UNDER, OVER = TRUE < LIMIT, TRUE < 0.8, TRUE > 3
HOURS, FAILED = (1000 * rng.weibull(1.5, 40)).round(), rng.random(40) < 0.6
ON_LIMIT, CLIPPED = np.where(LOW, LIMIT, TRUE), TRUE.clip(0.8, 3)
BELOW_LIMIT = jf.Censored(np.where(LOW, -inf, TRUE), ON_LIMIT)
BOTH_ENDS = jf.Censored(np.where(UNDER, -inf, CLIPPED), np.where(OVER, inf, CLIPPED))
RUNNING = jf.Censored(HOURS, np.where(FAILED, HOURS, inf))
SIGNS = np.select([UNDER, OVER], ["sous", "sur"], "ok")


def verdict(text, columns, **options):
    """All that is said against a response, or else its bounds."""
    try:
        response = read_response(text, pd.DataFrame(columns), positive=True, **options)
    except jf.DataError as error:
        return str(error)
    return " ".join(n for n in response.notes if isinstance(n, Caution)) or response.values


def offers(said):
    written = re.search(r"Write (.*?)(?:, adding|\. If|\.$)", said)[1]
    return [way.partition(" if ")[0] for way in written.split(", or ")]


def words(rows, yes, no):
    return np.where(rows, yes, no)


@pytest.mark.parametrize(
    ("text", "columns", "truth"),
    [
        ("y", {"y": ON_LIMIT, "a": LIMIT, "b": 3 * LIMIT}, BELOW_LIMIT),
        ("y", {"y": ON_LIMIT, "k": words(LOW, "D", ""), "a": LIMIT}, BELOW_LIMIT),
        ("y", {"y": np.where(LOW, LIMIT / 3, TRUE), "a": LIMIT}, BELOW_LIMIT),
        (
            "censored(y, left=f)",
            {"y": np.where(LOW, LIMIT / 2, TRUE), "f": LOW, "a": LIMIT},
            BELOW_LIMIT,
        ),
        ("censored(y, limit=a)", {"y": np.where(LOW, 0.001, TRUE), "a": LIMIT}, BELOW_LIMIT),
        (
            "y",
            {
                "t": words(LOW, [f"<{a}" for a in LIMIT], TRUE),
                "a": 1,
                "b": 2,
                "c": 3,
                "y": ON_LIMIT,
            },
            BELOW_LIMIT,
        ),
        ("y", {"t": words(LOW, [f"<{a}" for a in LIMIT], TRUE), "y": 17.1 * ON_LIMIT}, BELOW_LIMIT),
        ("y", {"t": words(LOW, "n.n.", TRUE), "y": ON_LIMIT}, BELOW_LIMIT),
        ("y", {"y": CLIPPED}, BOTH_ENDS),
        ("y", {"y": CLIPPED, "k": SIGNS}, BOTH_ENDS),
        ('censored(y, left=k == "sous")', {"y": CLIPPED, "k": SIGNS}, BOTH_ENDS),
        ("censored(y, left=a)", {"y": CLIPPED, "a": UNDER, "b": OVER * 1}, BOTH_ENDS),
        ("y", {"y": CLIPPED, "CENS": UNDER * 1 - OVER}, BOTH_ENDS),
        ("censored(y, cens=CENS)", {"y": CLIPPED, "CENS": UNDER * 1 - OVER}, BOTH_ENDS),
        ("km", {"km": HOURS, "k": words(FAILED, "F", "S")}, RUNNING),
        ("hours", {"hours": HOURS, "suspended": ~FAILED * 1}, RUNNING),
        ("Dauer", {"Dauer": HOURS, "k": words(FAILED, "verstorben", "lebt")}, RUNNING),
    ],
)
def test_the_formula_offered_passes_and_gives_the_true_bounds(text, columns, truth):
    (offer,) = offers(verdict(text, columns))
    assert verdict(offer, columns) == truth


def test_a_direction_that_nothing_shows_is_left_to_the_user():
    columns = {"DV": TRUE, "CENS": np.tile([0, 1, 0, -1], 10)}
    said = verdict("DV", columns)
    stan, nonmem = (verdict(offer, columns) for offer in offers(said))
    assert "which way round" in said
    assert stan.left.tolist() == nonmem.right.tolist() == (columns["CENS"] == -1).tolist()


def test_a_flag_the_wrong_way_round_draws_a_caution():
    columns = {"y": TRUE.clip(0.8), "f": ~UNDER}
    assert offers(verdict("censored(y, left=f)", columns)) == ["censored(y, detected=f)"]
    columns = {"t": HOURS.clip(max=900), "f": HOURS >= 900}
    assert offers(verdict("Surv(t, f)", columns)) == ["Surv(t, f == 0)"]


@pytest.mark.parametrize("way", ["detected", "right"])
def test_a_text_copy_corrects_a_flag_that_is_named_wrongly(way):
    lab = [f"<{y}" if low else str(y) for y, low in zip(ON_LIMIT, LOW, strict=True)]
    columns = {"lab": lab, "y": ON_LIMIT, "Censored": LOW}
    (offer,) = offers(verdict(f"censored(y, {way}=Censored)", columns))
    assert verdict(offer, columns) == BELOW_LIMIT


def test_another_analyte_is_no_copy_of_huge_results():
    other = [f"<{LIMIT[0]}", *map(str, TRUE[:0:-1])]
    assert verdict("copies", {"copies": TRUE * 1e10, "zinc": other}).exact.all()


@pytest.mark.parametrize(
    "other", [{"a": words(TRUE < 1, 0.8, 0.3)}, {"year": words(UNDER, 2019, 2020)}]
)
def test_a_column_that_only_goes_with_a_pile_is_no_flag(other):
    said = verdict("y", {"y": TRUE.clip(0.8)} | other)
    assert "censoring flag" not in said
    assert verdict(offers(said)[0], {"y": TRUE.clip(0.8)} | other).left.tolist() == UNDER.tolist()


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("total", {"total": HOURS + 900 * ~FAILED, "first": HOURS, "tries": 2 - FAILED}),
        ("week", {"week": HOURS, "tree": words(FAILED, "dead", "healthy")}),
        ("income", {"income": HOURS, "censored": FAILED}),
        ("wait_days", {"days": HOURS[::-1], "status": FAILED, "age": TRUE, "wait_days": HOURS}),
    ],
)
def test_a_mere_guess_never_refuses(name, columns):
    assert read_response(name, columns, positive=True).values.exact.all()


def test_detects_on_the_limit_are_seen_beside_a_flag():
    columns = {"y": np.where(TRUE < 0.4, 0, TRUE.clip(1.2)), "found": TRUE >= 0.4}
    assert "equal the limit 1.2" in verdict("censored(y, detected=found, limit=1.2)", columns)


@pytest.mark.parametrize("filled", [LIMIT / 10, LIMIT / 3, 0.001])
def test_any_one_way_of_filling_in_gives_way_to_the_limit(filled):
    columns = {"y": np.where(LOW, filled, TRUE), "f": LOW, "a": LIMIT}
    assert verdict("censored(y, left=f, limit=a)", columns) == BELOW_LIMIT


def test_a_pile_is_seen_above_a_lower_limit():
    values = np.random.default_rng(1).lognormal(0, 1, 300).round(3)
    values = np.r_[values[:20].clip(0.1), values[20:].clip(0.6)]
    assert "one low value, 0.6" in verdict("y", {"y": values})


def test_dropping_blanks_never_drops_flagged_non_detects():
    columns = {"y": np.where(LOW, np.nan, TRUE), "nd": LOW, "RL": LIMIT}
    assert offers(verdict("y", columns, missing="drop")) == ["censored(y, left=nd, limit=RL)"]


SIZES = [9, 2, 3, 2, 4, 2, 3, 2]
VISITS = np.column_stack([np.full(10, 8), (10 + 6 * TRUE[:30].reshape(10, 3)).round(2)]).ravel()


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("mass", {"mass": np.repeat(np.sort(TRUE)[::5], 5), "sex": np.repeat(list("FM"), 20)}),
        ("gdp", {"gdp": np.repeat(np.sort(TRUE)[::5], SIZES), "south": np.arange(27) < 9}),
        ("age", {"age": VISITS, "id": np.repeat(range(10), 4), "first": np.tile([1, 0, 0, 0], 10)}),
        ("weight", {"weight": HOURS, "outcome": words(FAILED, "died", "discharged")}),
        ("value", {"value": HOURS, "cause": words(FAILED, "Death by fire", "Flood")}),
        *[("hours", {"hours": HOURS, k: FAILED * 1}) for k in ["southcen", "Q2", "state"]],
        *[("income", {"income": HOURS, k: FAILED * 1}) for k in ["det", "cen", "Q", "flag"]],
        ("density", {"density": TRUE[:4], "element": ["Fe", "Ni", "Cu", "Zn"]}),
        ("strength", {"strength": HOURS, "metal": words(FAILED, "Iron", "Copper")}),
        ("mic", {"mic": words(UNDER, "<1", TRUE), "origin": words(FAILED, "soil", "water")}),
    ],
)
def test_an_ordinary_table_draws_no_complaint(name, columns):
    assert isinstance(verdict(name, columns), jf.Censored)


@pytest.mark.parametrize("heading", ["libellé_paramètre", "Stoffname", "Analito", "variable"])
def test_analytes_under_other_headings(heading):
    assert f"kinds of {heading}" in verdict(
        "Wert", {"Wert": TRUE, heading: words(FAILED, "A", "B")}
    )


@pytest.mark.parametrize(
    "columns",
    [{"y": TRUE.clip(0.8)}, {"y": TRUE.clip(0.8), "k": UNDER * 1}, {"y": ON_LIMIT, "RL": LIMIT}],
)
def test_a_group_is_judged_as_its_own_table_would_be(columns):
    own = pd.DataFrame(columns).assign(g=0)
    others = own.sample(2000, replace=True, random_state=1).reset_index(drop=True)
    others = others.assign(y=np.random.default_rng(2).lognormal(-1, 1, 2000), g=1)
    groups = Groups(Request("y ~ 1"), pd.concat([own, others], ignore_index=True), "g")
    group = groups.take(0)
    assert (group.problem or " ".join(group.response.notes)) == verdict("y", own)
    assert not groups.take(1).response.notes
