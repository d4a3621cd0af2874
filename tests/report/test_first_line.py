"""What was asked comes first: in the terminal, on the page and in a batch. Data are simulated."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import jagsflow as jf
from jagsflow.cli import main
from jagsflow.report import plots
from jagsflow.report.account import Account
from jagsflow.report.answer import Answer
from jagsflow.report.question import Question

pytestmark = pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
SURVIVAL = "Surv(time, dead) ~ age + arm"


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"arm": ["old", "treated"] * 40, "age": rng.integers(40, 80, 80)})
    life = 100 * rng.weibull(1.5, 80) * np.where(data["arm"] == "treated", 2, 1)
    return data.assign(time=np.minimum(life, 200).round(1), dead=1 * (life < 200))


@pytest.fixture(scope="module")
def lives(trial):
    return jf.fit(SURVIVAL, trial, seed=1)


@pytest.fixture(scope="module")
def wells():
    """Against 10: one well has fallen below it, one has risen above, and one stopped early."""
    rng, parts = np.random.default_rng(1), []
    courses = {"a fell": (200, 2, 16), "b blank": (0.1, 0.1, 16), "c rose": (0.5, 30, 16)}
    for well, (first, last, size) in (courses | {"d shut": (3, 3, 10)}).items():
        values = np.geomspace(first, last, size) * rng.lognormal(0, 0.2, size)
        texts = [f"{value:.3g}" if value > 1 else "<1" for value in values]
        dates = pd.date_range("2016", periods=size, freq="6MS")
        parts.append(pd.DataFrame({"well": well, "date": dates, "conc": texts}))
    return pd.concat(parts, ignore_index=True)


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"[\d,]*\.?\d+", text)]


def quotes(text, row, scale=1):
    """Whether the estimate and both ends of its interval are there, to within rounding."""
    wanted = abs(scale * row[["estimate", "lower", "upper"]].to_numpy(float))
    return np.isclose(numbers(text), wanted[:, None], 0.006, 0.5 * (scale > 1)).any(axis=1).all()


def printed(folder, data, *arguments):
    data.to_csv(folder / "data.csv", index=False)
    arguments = ["fit", folder / "data.csv", *arguments, "--seed", 1]
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("asked", "words", "call", "key", "scale"),
    [
        ({"measure": "hazard"}, "arm = treated against old", "effects", "arm[treated]", 1),
        ({"contrasts": "arm"}, "arm treated / old", "contrasts", "treated / old", 1),
        ({"times": 90}, "arm = treated", "survival", ("arm = treated", 90), 100),
        ({"horizon": 150}, "arm = treated", "restricted_mean", "arm = treated", 1),
    ],
)
def test_the_figure_that_was_asked_for_leads(lives, asked, words, call, key, scale):
    first = Account(Answer(lives, Question(threshold=50, **asked))).sentences[0]
    assert words in first and quotes(first, getattr(lives, call)(*asked.values()).loc[key], scale)


@pytest.mark.parametrize("percent", [5, 95])
def test_a_named_percentile_leads_even_if_it_is_the_default(lives, percent):
    first = Account(Answer(lives, Question(percentiles=percent))).sentences[0]
    table = lives.estimates(percentiles=percent).xs(f"p{percent}", level="quantity")
    assert first.startswith(f"For arm = old, the {percent}th percentile")
    assert quotes(first, table.loc["arm = old"]) and quotes(first, table.loc["arm = treated"])


def test_a_figure_that_cannot_be_given_says_so_first(trial):
    fit = jf.fit(SURVIVAL, trial, spread="~ arm", seed=1)
    first = Account(Answer(fit, Question(measure="hazard"))).sentences[0]
    assert first == "This fit gives no hazard ratios."


def test_survival_has_its_own_words(trial, lives, tmp_path):
    text = printed(tmp_path, trial, SURVIVAL)
    whole = lives.report(tmp_path / "page.html").read_text(encoding="utf-8")
    counts = f"{trial['dead'].sum()} events, {(trial['dead'] == 0).sum()} censored"
    assert text.startswith("For arm = old, the median survival time")
    assert counts in text.splitlines()[0]
    assert text.splitlines()[0] == html.unescape(re.search('"lead">(.*?)</p>', whole)[1])
    for shown in text, re.sub("<pre>.*?</pre>|<img .*?>", "", whole, flags=re.DOTALL):
        assert not re.search("measured|geometric|above a limit", shown)


def test_a_date_leads_with_its_trend_and_the_latest_verdict(wells, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "pictures", lambda *_: {})
    data = wells[wells["well"] == "a fell"]
    text = printed(tmp_path, data, "conc ~ date", "--threshold", 10, "--out", tmp_path / "out")
    trend, level, verdict, *_ = text.splitlines()
    fit = jf.load(tmp_path / "out" / "fit.nc")
    assert fit.verdicts(10).loc[("overall", "mean"), "verdict"] == "above"
    assert trend.endswith("falling.") and quotes(trend, fit.effects().loc["date"])
    assert "2023-07-01" in level and quotes(level, fit.estimates(at={"date": "2023-07-01"}).iloc[0])
    assert verdict.startswith("The mean at that date is below")
    assert html.escape(verdict) in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_each_level_gets_its_latest_verdict_with_other_numbers_at_their_medians(wells):
    data = wells[wells["well"].isin(["a fell", "c rose"])].assign(flow=[1, 2, 7, 3.5] * 8)
    fit = jf.fit("conc ~ date * well + log(flow)", data, seed=1)
    answer = Answer(fit, Question(10))
    at = {"date": "2023-07-01", "well": ["a fell", "c rose"], "flow": 2.75}
    expected = fit.verdicts(10, at=at).xs("mean", level="quantity")
    assert answer.tables["current_levels"].frame()["ucl"].tolist() == expected["ucl"].tolist()
    said = "is above for well = c rose; below for well = a fell."
    assert any(each.endswith(said) for each in Account(answer).sentences)


def test_a_batch_has_a_line_a_group_with_what_needs_attention_first(wells, tmp_path):
    data = pd.concat(
        [wells, pd.DataFrame({"well": ["e typo"], "date": wells["date"][:1], "conc": "1..5"})]
    )
    with ThreadPoolExecutor(1) as thread:
        options = {"threshold": 10, "seed": 1, "executor": thread, "out": tmp_path}
        fits = jf.fit_each("conc ~ date", data, "well", **options)
    table = fits.current_levels().droplevel("where")
    assert table["verdict"].tolist() == ["below", "below", "above", "below", ""]
    assert table["trend"].tolist() == ["falling", "", "rising", "unclear", ""]
    assert table["date"].tolist() == ["2023-07-01"] * 3 + ["2020-07-01", ""]
    shut = fits["d shut"]
    assert table.loc["d shut", "ucl"] == shut.estimates(at={"date": "2020-07-01"})["ucl"].iloc[0]
    assert table.loc["d shut", "slope"] == pytest.approx(shut.effects()["estimate"].iloc[0])
    assert pd.read_csv(tmp_path / "current_levels.csv")["ucl"].tolist() == pytest.approx(
        table["ucl"].tolist(), nan_ok=True
    )

    first, second, *_ = repr(fits).splitlines()
    assert first.startswith("The trend with date is rising in 1 group") and "c rose" in first
    assert second.startswith("The mean at the latest date is above its threshold in 1 group")
    overview = (tmp_path / "overview.html").read_text(encoding="utf-8")
    lines = re.findall(r"^ *([a-e]) \w+ ", repr(fits), re.MULTILINE)
    assert lines == re.findall(r'"label">([a-e]) \w+<', overview)
    assert lines[:2] == ["c", "e"] and len(lines) == 5


def test_a_bend_gives_the_current_slope_beside_the_whole_periods():
    dates, rng = pd.date_range("2016", periods=32, freq="QS"), np.random.default_rng(1)
    logs = np.interp(range(32), [0, 20, 31], np.log([300, 1, 30])) + 0.2 * rng.normal(size=32)
    fit = jf.fit("conc ~ s(date)", {"date": dates, "conc": np.exp(logs)}, seed=1)
    answer, now = Answer(fit, Question()), fit.effects(at={"date": dates[-1:]}).iloc[0]
    current, whole = Account(answer).sentences[0].split(" Over the whole period")
    assert current.startswith("At the latest date") and current.endswith("rising.")
    assert quotes(current, now) and quotes(whole, fit.effects().iloc[0]) and "falling" in whole
    assert answer.tables["current_levels"].row("overall")["slope"] == now["estimate"]
    size = fit.summary().index.str.startswith("s_date_effect").sum()
    assert f"also has {size} smooth coefficients." in repr(fit) and "effects(at=)" in repr(fit)


@pytest.mark.filterwarnings("ignore::jagsflow.ConvergenceWarning")
def test_current_levels_say_why_when_no_group_has_converged(wells):
    with ThreadPoolExecutor(1) as thread:
        fits = jf.fit_each("conc ~ date", wells[:12], "well", draws=10, seed=1, executor=thread)
    assert fits.current_levels()["reason"].str.startswith("NOT CONVERGED").tolist() == [True]
