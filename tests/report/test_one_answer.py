"""Python, the command line, the report and batches give the same answer, for simulated data."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cautions import SOUND
from click.testing import CliRunner
from scipy import stats

import jagsflow as jf
from jagsflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
SHAPE = stats.lognorm(1).ppf((np.arange(40) + 0.5) / 40)


def in_a_batch(formula, data, **options):
    with ThreadPoolExecutor(1) as thread:
        return jf.fit_each(
            formula, data.assign(site="a"), "site", seed=1, executor=thread, **options
        )


def command(folder, formula, data, *options):
    data.to_csv(folder / "data.csv", index=False)
    arguments = ["fit", folder / "data.csv", formula, *options]
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([*SHAPE.round(3), 9000], "upper tail"),
        (["<1"] * 14, "one-sided"),
        (["<0.5"] * 7 + ["1.2"], "prior"),
        (stats.gamma(0.3).ppf((np.arange(40) + 0.5) / 40).round(9), "disagreement"),
    ],
)
def test_cautions_and_verdicts_agree(tmp_path, values, kind):
    data = pd.DataFrame({"y": values}, range(2, len(values) + 2))  # as a file's lines are named
    fits = in_a_batch("y ~ 1", data, threshold=6)
    row = fits.table().loc["a"]
    fit = jf.fit("y ~ 1", data, seed=row["seed"])
    options = "--threshold", 6, "--seed", row["seed"], "--json"
    printed = json.loads(command(tmp_path, "y ~ 1", data, *options).stdout)
    assert kind in [each.kind for each in fit.cautions]
    assert " ".join(fit.cautions) == " ".join(printed["cautions"]) == row["cautions"]
    verdicts = fit.verdicts(6)
    pd.testing.assert_frame_equal(fits.verdicts().loc["a", verdicts.columns], verdicts)
    for name, own in verdicts.iterrows():
        assert printed["verdicts"][name] == own.astype(object).where(own.notna(), None).to_dict()
        assert row[f"{name}_verdict"] == own["verdict"]


def test_every_result_is_on_the_command_line_and_in_a_batch(tmp_path):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"arm": ["a", "b"] * 30, "age": rng.integers(40, 80, 60)})
    data["time"] = (100 * rng.weibull(1.5, 60) * np.where(data["arm"] == "b", 2, 1)).round(1)
    data["dead"], formula = (rng.random(60) < 0.8).astype(int), "Surv(time, dead) ~ age + arm"
    at = {"age": [50, 70], "arm": ["a", "b"]}
    asked = {"threshold": 90, "percentiles": 10, "level": 0.9, "contrasts": "arm", "future": 2}
    asked |= {"quantity": "p10", "retest": "1-of-2", "oel": 900, "times": 50, "horizon": 200}
    asked |= {"measure": "hazard"}
    fits = in_a_batch(formula, data, at=at, sensitivity=True, dic=True, **asked)
    seed = fits.table().loc["a", "seed"]
    options = [part for name, value in asked.items() for part in (f"--{name}", value)]
    options += ["--at", "age=50,arm=a", "--at", "arm=b, age=70", "--sensitivity", "--dic"]
    text = command(
        tmp_path, formula, data, *options, "--seed", seed, "--out", tmp_path / "o"
    ).stdout

    fit, later = jf.fit(formula, data, seed=seed), in_a_batch(formula, data)
    calls = {
        "estimates": (90, at, 10, 0.9),
        "verdicts": (90, at, 10, 0.9),
        "contrasts": ("arm", "p10", 0.9),
        "prediction_limit": (2, "1-of-2", 0.9, at),
        "exposure": (900, at, 0.9),
        "survival": (50, at, 0.9),
        "restricted_mean": (200, at, 0.9),
        "effects": ("hazard", 0.9),
        "sensitivity": (90, at, 10, 0.9),
        "dic": (),
    }
    for name, arguments in calls.items():
        expected = getattr(fit, name)(*arguments)
        expected = pd.DataFrame({"value": expected} if name == "dic" else expected)
        expected = expected.select_dtypes(float)
        found = [getattr(fits, name)(), pd.read_csv(tmp_path / "o" / f"{name}.csv")]
        found += [getattr(later, name)(*arguments)] if name != "sensitivity" else []
        for table in found:
            np.testing.assert_allclose(table[expected.columns], expected, 1e-12, err_msg=name)

    html = (tmp_path / "o" / "report.html").read_text(encoding="utf-8")
    for shown in text, html:
        for words in "At age = 70, arm = b", "B10 life", "LTL 90/90", "(UPL)", "hazard ratio":
            assert words in shown
        assert "95%" not in shown.replace("95% probable", "").partition("Convergence")[0]
    assert "90% UPL" in repr(fits) and "Restricted mean" in repr(fits)


def test_limits_go_by_the_names_that_people_look_for(tmp_path):
    options = "--percentiles", 90, "--level", 0.99, "--seed", 1
    p90, mean, *_ = command(tmp_path, "y ~ 1", pd.DataFrame({"y": SHAPE}), *options).stdout.split(
        "\n"
    )
    assert "UCL99" in mean and "UTL 99/90" in p90


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--at", "zone=c"], "'c'"),
        (["--at", "zone"], "as in depth=5"),
        (["--contrasts", "zne"], "Did you mean 'zone'"),
        (["--quantity", "mean"], "Name their factor"),
        (["--measure", "hazard"], "not proportional"),
        (["--level", 95], "level is a probability"),
        (["--percentiles", 100], "between 0 and 100"),
        (["--future", 0], "at least 1"),
        (["--threshold", "lead=1"], "need --by or --each"),
        (["--threshold", "1 mg/L"], "state no unit"),
    ],
)
def test_a_bad_question_is_refused_before_sampling(tmp_path, options, words):
    data = pd.DataFrame({"y": SHAPE, "zone": ["a", "b"] * 20})
    result = command(tmp_path, "y ~ zone", data, *options, "--burnin", 10**9)
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.parametrize("design", ["6 rows", "10 rows, sigma 2", "life test, lognormal"])
def test_a_sound_fit_is_seldom_cautioned(design):
    """At a rate of 5%, over 4 of 20 has a chance of 0.3%. Each of these once had over 80%."""
    rng, cautioned = np.random.default_rng(1), 0
    for seed in range(20):
        formula, data, options = SOUND[design](rng)
        cautioned += bool(jf.fit(formula, data, seed=seed, cores=1, **options).cautions)
    assert cautioned <= 4


def test_a_disagreement_does_not_depend_on_the_level_asked_for():
    y = stats.gamma(0.4).ppf((np.arange(60) + 0.5) / 60)
    for values, is_doubted in [(y, True), (SHAPE**2, False)]:
        fit = jf.fit("y ~ 1", {"y": values}, components=1, seed=1)
        for level in 0.5, 0.99:
            assert fit.verdicts(500, level=level).loc["mean", "doubted"] == is_doubted


@pytest.mark.parametrize("right", ["1", "x"])
def test_a_very_high_level_does_not_rest_on_a_few_draws(right):
    """With flat priors, the limit on a normal mean is Student's. These priors are nearly flat."""
    y, x = stats.norm(50, 5).ppf((np.arange(40) + 0.5) / 40), [-1.0, 1, 2, -2, -2, 2, 1, -1] * 5
    fit = jf.fit(f"y ~ {right}", {"y": y, "x": x}, "normal", seed=1)
    freedom = 39 - (right == "x")
    reach = fit.estimates(at={"x": 0} if right == "x" else None, level=0.9995)["ucl"].iloc[0] - 50
    exact = stats.t.ppf(0.9995, freedom) * np.sqrt(((y - 50) ** 2).sum() / freedom / 40)
    assert reach == pytest.approx(exact, rel=0.05)  # 4 errors of a limit with 100 draws beyond it
    if right == "x":
        with pytest.raises(jf.ModelError, match="would rest on about"):
            fit.estimates(level=1 - 1e-7)
