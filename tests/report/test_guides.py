"""The walk-through and the guides run, and find the truths of their simulated data."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracle import ROOT

from jagsflow.cli import main

NUMBER = r"\d+(?:\.\d+)?"

pytestmark = pytest.mark.filterwarnings(
    "ignore::jagsflow.JagsflowWarning", "error::jagsflow.ConvergenceWarning"
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(name):
    """Run a page's examples in order, check what it shows of their output, and give its names."""
    page, names = (ROOT / "docs" / name).read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        elif language == "sh":
            result = CliRunner().invoke(main, shlex.split(code)[1:], catch_exceptions=False)
            assert result.exit_code == 0
        else:
            printed = "".join(result.stdout.splitlines(keepends=True)[: code.count("\n")])
            assert re.sub(NUMBER, "#", printed) == re.sub(NUMBER, "#", code)
            # Another platform draws other numbers. This allows for that, and for rounding.
            found, shown = (list(map(float, re.findall(NUMBER, text))) for text in (printed, code))
            assert found == pytest.approx(shown, rel=0.1)
    return names


def holds(row, truth):
    return row["lower"] < truth < row["upper"]


def test_the_walk_through():
    effects = run("walkthrough.md")["fit"].effects()
    assert holds(effects.loc["zone[source]"], 2) and holds(effects.loc["date"], -10)


def test_groundwater():
    names = run("guides/groundwater.md")
    means = names["verdicts"].xs("mean", level="quantity")
    assert means["verdict"].tolist() == ["below", "above"] + ["below"] * 4
    assert means.loc[("Arsenic", "MW-3"), "method"] == "likelihood bound"
    assert pd.read_csv("site/verdicts.csv")["ucl"].tolist() == pytest.approx(
        names["verdicts"]["ucl"].tolist()
    )
    assert names["retested"] < names["upl"] and names["utl"] > 2 * np.exp(1.645 * 0.4)
    assert holds(names["trend"].effects().loc["date"], -15)
    assert names["both"].contrasts("well").index.tolist() == ["MW-2 / BG-1"]


def test_exposure():
    names = run("guides/exposure.md")
    assert names["risk"] == pytest.approx(names["survey"].estimates(100).loc["p95", "prob_above"])
    assert holds(names["group"].loc["rho"], 0.5)


def test_mics():
    names = run("guides/mics.md")
    assert names["cut_off"] == 2 ** np.ceil(-2 + 0.7 * 2.326)
    share = names["fit"].summary().loc["high_share"]
    assert share["q2.5"] < 0.15 < share["q97.5"]


def test_survival():
    names = run("guides/survival.md")
    assert holds(names["hazards"].loc["arm[treated]"], 0.6)
    assert holds(names["b10"].iloc[0], 600 * (-np.log(0.9)) ** (1 / 1.5))
