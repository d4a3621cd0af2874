"""A row's results never depend on its label, nor on another row's. The data are simulated."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import jagsflow as jf
from jagsflow.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"zone": ["clean", "dirty"] * 20, "depth": RNG.normal(size=40)})
DATA["y"] = RNG.lognormal(4 * (DATA.zone == "dirty"), 0.4)
AT = pd.DataFrame({"zone": ["clean", "dirty"], "depth": 0.0})
INDEXES = [
    pd.Index([0, 0]),
    pd.Index([np.nan, np.nan]),
    pd.Index([1, True]),
    pd.Index([1, "1"]),
    pd.Index(["overall", "overall"]),
    pd.to_datetime(["2024-01-01"] * 2),
    pd.MultiIndex.from_tuples([("a", 1)] * 2),
]
CALLS = {
    "estimates": (10,),
    "verdicts": (10,),
    "exposure": (10,),
    "survival": ([5, 50],),
    "restricted_mean": (50,),
    "prediction_limit": (),
    "sensitivity": (),
}


@pytest.fixture(scope="module")
def fit():
    return jf.fit("y ~ zone + depth", DATA, seed=1, cores=1)


def assert_same_cells(got, expected):
    got, expected = (pd.DataFrame(each).reset_index(drop=True) for each in (got, expected))
    pd.testing.assert_frame_equal(got, expected)


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index[0]))
def test_each_row_gets_its_own_verdict(fit, index):
    found = fit.verdicts(10, at=AT.set_axis(index))
    assert found["verdict"].tolist() == ["below", "below", "above", "above"]


@pytest.mark.parametrize("call", CALLS)
def test_every_table_keeps_the_labels_and_each_rows_figures(fit, call):
    got, expected = (getattr(fit, call)(*CALLS[call], at=at) for at in (AT.set_axis([7, 7]), AT))
    assert_same_cells(got, expected)
    assert set(got.index.get_level_values(0)) == {7}


def test_the_report_tells_the_rows_apart(fit, tmp_path):
    page = fit.report(tmp_path, 10, at=AT.set_axis([0, 0]), oel=10, future=1).read_text()
    said = re.findall(r"At 0 \(row (\d)\), (?:the mean of y|it) is about ([\d.]+)", page)
    said = said[-2:]  # after the 95th percentile's
    means = fit.estimates(at=AT).xs("mean", level="quantity")["estimate"]
    assert [row for row, _ in said] == ["1", "2"]
    assert [float(mean) for _, mean in said] == pytest.approx(means.tolist(), rel=0.005)
    limits = re.findall(r"is (\d+\.?\d+) \(at 95%\)", page)
    assert [*map(float, limits)] == pytest.approx(fit.prediction_limit(at=AT).tolist(), rel=0.005)
    assert re.findall(r"is (\d) \(.{1,12} probable\)", page) == ["2", "4"]
    verdicts = pd.read_csv(tmp_path / "verdicts.csv")
    assert verdicts["verdict"].tolist() == ["below", "below", "above", "above"]


def test_plots_draw_and_name_every_row():
    zones = {zone: "a name so long that the legend has to cut it short " + zone for zone in AT.zone}
    data, at = DATA.replace(zones), AT.replace(zones).set_axis([0, 0])
    fit = jf.fit("y ~ zone + depth", data, seed=1, cores=1)
    for kind, rows in [("trend", None), ("trend", at), ("survival", None), ("survival", at)]:
        labels = [text.get_text() for text in fit.plot(kind, at=rows).legends[0].get_texts()]
        assert [label[-7:] for label in labels[:2]] == ["(row 1)", "(row 2)"]
    panels = fit.plot("exposure", oel=10, at=at).axes
    assert [np.argmax([bar.get_height() for bar in axes.patches]) for axes in panels] == [2, 4]


def test_made_up_labels_that_coincide(tmp_path):
    """They show ten digits."""
    data = DATA.assign(t=1e11 + 2 * (DATA.zone == "dirty") + DATA.depth / 100)
    data.to_csv(tmp_path / "data.csv", index=False)
    rows = ["--at", "t=100000000000", "--at", "t=100000000002"]
    arguments = ["fit", str(tmp_path / "data.csv"), "y ~ center(t)", *rows, "--threshold", "10"]
    printed = CliRunner().invoke(
        main, [*arguments, "--seed", "1", "--json"], catch_exceptions=False
    )
    verdicts = json.loads(printed.stdout)["verdicts"]
    assert {label: row["mean"]["verdict"] for label, row in verdicts.items()} == {
        "t = 1e+11 (row 1)": "below",
        "t = 1e+11 (row 2)": "above",
    }


def test_a_row_shares_the_doubts_about_its_level_under_any_label():
    shape = stats.norm.ppf((np.arange(200) + 0.5) / 200)
    logs = np.append(6 + 1.5 * shape, 0.05 * shape[5::10])  # the small zone has too little spread
    data = pd.DataFrame({"y": np.exp(logs), "zone": "clean"})
    data.loc[200:, "zone"] = "dirty"
    fit = jf.fit("y ~ zone", data, spread="~ 1", seed=1, cores=1)
    by_level = fit.verdicts(10)["doubted"].unstack()
    assert len(by_level.drop_duplicates()) > 1
    found = fit.verdicts(10, at=AT.set_axis(["zone = dirty", "x"]))["doubted"]
    assert found.tolist() == by_level.loc[["zone = clean", "zone = dirty"]].stack().tolist()


def test_a_batch_gives_each_row_its_own_figures(tmp_path):
    options = {"by": "site", "threshold": 10, "at": AT.set_axis([0, 0]), "seed": 1, "out": tmp_path}
    for _ in ("run", "resumed"):
        with ThreadPoolExecutor(1) as thread:
            fits = jf.fit_each("y ~ zone", DATA.assign(site="a"), executor=thread, **options)
        verdicts, first = fits.verdicts(), fits.table().loc["a"]
        assert verdicts["verdict"].tolist() == ["below", "below", "above", "above"]
        assert (first["mean_verdict"], first["mean"]) == ("below", verdicts["estimate"].iloc[0])
    assert_same_cells(fits.verdicts(20, at=options["at"]), fits.verdicts(20, at=AT))


def test_fitted_rows_may_share_labels(tmp_path):
    data = DATA.assign(
        y=DATA.y.round(2).astype(str).mask(DATA.y < 0.8, "<0.8"),
        date=pd.date_range("2020-01-01", periods=40, freq="MS").astype(str),
        well=list("abcde") * 8,
        depth=DATA.depth.mask(DATA.index == 4),
    )
    formula = "y ~ zone + depth + date + (1 | well)"
    plain = jf.fit(formula, data, seed=1, cores=1)
    shared = jf.fit(formula, data.set_axis(data.index % 3), seed=1, cores=1)
    shared = jf.load(shared.save(tmp_path / "fit.nc"))
    for call in ("summary", "predict", "impute", "kaplan_meier", "effects"):
        assert_same_cells(getattr(shared, call)(), getattr(plain, call)())
    assert shared.impute().index.equals(data.index % 3)
    assert shared.loo().elpd == plain.loo().elpd
    assert_same_cells(shared.predict(data[:4].set_axis([0] * 4)), plain.predict(data[:4]))
