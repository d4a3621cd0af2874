"""The answer on the command line, and the folder of results, for simulated data."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracle import ROOT
from scipy import stats

import jagsflow as jf
from jagsflow.cli import main
from jagsflow.report import plots

WELLS = ROOT / "models" / "wells" / "results.csv"
RANKS = (np.arange(60) + 0.5) / 60
ENDLESS = "--burnin", 10**9  # so that a refusal after sampling would never come
UNCONVERGED = pytest.mark.filterwarnings("always::jagsflow.ConvergenceWarning")


def call(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--seed", "1"], catch_exceptions=False)


def saved(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "data.csv", index=False)
    return folder / "data.csv"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(plots, "pictures", lambda *_: {})


@pytest.mark.parametrize(
    ("threshold", "words"),
    [(20, "The mean is below"), (11.2, "The data do not settle"), (5, "The mean is above")],
)
def test_the_text_answers_first(tmp_path, threshold, words):
    file = saved(tmp_path, y=stats.lognorm(0.5, scale=10).ppf(RANKS))  # whose mean is 11.3
    first, second, *_ = call("fit", file, "y ~ 1", "--threshold", threshold).stdout.splitlines()
    mean = jf.fit("y ~ 1", jf.read_table(file), seed=1).estimates().loc["mean"]
    assert first.startswith(f"The mean of y is about {mean['estimate']:.1f} ")
    assert f"as high as {mean['ucl']:.1f} " in first
    assert second.startswith(words)


def test_a_disagreement_qualifies_the_verdict(tmp_path):
    file = saved(tmp_path, y=stats.gamma(0.4).ppf(RANKS))  # whose tail is far lighter
    text = call("fit", file, "y ~ 1", "--components", 1, "--threshold", 500).stdout
    assert "If the fit holds, the mean is below" in text
    assert f"on the mean ({stats.gamma(0.4).ppf(RANKS).mean():.3f} against" in text


def test_a_hot_spot_changes_the_limit_and_the_verdict(tmp_path):
    file = saved(tmp_path, y=[*stats.lognorm(1, scale=4).ppf(RANKS), 60_000])
    text = call("fit", file, "y ~ 1", "--threshold", 500).stdout
    assert "Caution: There is a second population" in text and "with two populations" in text
    assert "The data do not settle whether the mean is above" in text


def test_json_is_strict_and_nested_by_level(tmp_path):
    file = saved(tmp_path, y=stats.fisk(0.5).ppf(RANKS), zone=["a", "b"] * 30)
    result = call("fit", file, "y ~ zone", "--family", "loglogistic", "--threshold", 3, "--json")
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    assert found["estimates"]["zone = b"]["mean"]["estimate"] is None
    assert 0.5 < found["estimates"]["overall"]["median"]["estimate"] < 2
    assert "shape of 1 or less" in found["cautions"][0]
    assert result.stderr.count("shape of 1 or less") == 1


def test_each_warning_shows_once(tmp_path):
    file = saved(tmp_path, y=["<1"] * 4 + [2, 3, 5, 4, 8], zone=["a"] * 4 + ["b"] * 5)
    assert call("fit", file, "y ~ zone").output.count("Every row with zone = a") == 1


def test_auto_finds_the_family_and_shows_the_comparison(tmp_path):
    file = saved(tmp_path, y=stats.weibull_min(6).ppf(RANKS))
    found = json.loads(call("fit", file, "y ~ 1", "--family", "auto", "--json").stdout)
    assert found["family"] == "weibull"
    assert len(found["comparison"]) == 5
    assert found["comparison"]["exponential"]["verdict"] == "worse"
    fit = jf.fit("y ~ 1", jf.read_table(file), "auto", seed=1)
    assert found["estimates"] == fit.estimates().to_dict(orient="index")


def test_auto_passes_over_an_infinite_mean(tmp_path):
    file = saved(tmp_path, y=stats.fisk(0.7).ppf(RANKS))
    text = call("fit", file, "y ~ 1", "--family", "auto").stdout
    assert "y ~ 1 (lognormal)" in text
    assert "loglogistic scores best but is passed over" in text


@pytest.mark.parametrize(("right", "worker"), [("1", None), ("1 + (1 | well)", "well")])
def test_webexpo_sets_the_priors_and_the_threshold(right, worker):
    found = json.loads(call("fit", WELLS, f"conc ~ {right}", "--webexpo", 9, "--json").stdout)
    fit = jf.fit(f"conc ~ {right}", jf.read_table(WELLS), priors=jf.webexpo(9, worker), seed=1)
    assert found["summary"] == fit.summary().to_dict(orient="index")
    assert found["threshold"] == 9


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["conc ~ zone", "--webexpo", 9], "lognormal models"),
        (["conc ~ 1", "--threshold", -1], "all above 0"),
        (["conc ~ 1", "--family", "auto", "--prior", "mu ~ dnorm(0, 1)"], "Name the family"),
    ],
)
def test_bad_options_are_refused_before_sampling(arguments, words):
    result = call("fit", WELLS, *arguments, *ENDLESS)
    assert result.exit_code == 2
    assert words in result.stderr


def test_a_plain_fit_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "jagsflow", "fit", WELLS, "conc ~ 1"]
    result = subprocess.run([*command, "--seed", "1"], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pandas" in imported
    assert not imported & {"xarray", "arviz", "matplotlib", "scipy.stats", "jinja2"}


def test_the_folder_stands_alone_and_keeps_labels_as_text(tmp_path):
    zones, out = ["<script>x</script>", "=1+1"] * 30, tmp_path / "out"
    file = saved(tmp_path, **{"<i>y": stats.lognorm(1).ppf(RANKS), "=zone": zones})
    call("fit", file, "`<i>y` ~ `=zone`", "--threshold", 2, "--out", out)
    html, fit = (out / "report.html").read_text(encoding="utf-8"), jf.load(out / "fit.nc")
    assert "&lt;script&gt;x" in html
    assert not re.search("<script|<i>|<link|href=|url\\(", html)
    assert re.findall('src="(.{10})', html) == ["data:image"] * 4
    for part in ["Seed 1;", "JAGS 4.", "sigma ~ dgen.gamma(", "data.csv"]:
        assert part in html
    assert (out / "model.bug").read_text() == fit.program.code

    table = pd.read_csv(out / "estimates.csv", index_col=[0, 1])
    np.testing.assert_allclose(table, fit.estimates(2), rtol=1e-12)
    assert table.index[-1] == ("'=zone = =1+1", "exceedance")


@pytest.mark.usefixtures("no_pictures")
def test_earlier_results_survive_until_replaced_whole(tmp_path, monkeypatch):
    call("fit", WELLS, "conc ~ zone", "--out", tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before, again = contents(tmp_path), ["fit", WELLS, "conc ~ 1", "--out", tmp_path]
    assert "Already there" in call(*again, *ENDLESS).stderr

    def full_disk(*_):
        raise jf.JagsflowError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(jf.Program, "write", full_disk)
        result = call(*again, "--overwrite")
    assert (result.exit_code, contents(tmp_path)) == (2, before)
    assert "The mean of conc" in result.stdout

    assert call(*again, "--overwrite").exit_code == 0
    assert before.keys() - contents(tmp_path).keys() == {"effects.csv"}
    assert jf.load(tmp_path / "fit.nc").program.spec.formula == "conc ~ 1"


@UNCONVERGED
@pytest.mark.usefixtures("no_pictures")
def test_an_unconverged_fit_says_so_first_everywhere(tmp_path):
    result = call("fit", WELLS, "conc ~ 1", "--draws", 20, "--out", tmp_path)
    assert result.stdout.startswith("NOT CONVERGED")
    assert result.output.count("NOT CONVERGED") == 1
    html, fit = (tmp_path / "report.html").read_text(encoding="utf-8"), jf.load(tmp_path / "fit.nc")
    assert re.search(r"<main>\s*<p[^>]*>NOT CONVERGED", html)
    for text in repr(fit), repr(fit.estimates()), fit.plot().get_suptitle():
        assert text.startswith("NOT CONVERGED")
    for table in tmp_path.glob("*.csv"):
        assert (pd.read_csv(table)["warning"] == "NOT CONVERGED").all()


def test_a_hand_written_model_gets_a_report(tmp_path):
    counts = ROOT / "models" / "counts"
    files = counts / "model.bug", "--data", counts / "data.R"
    call("run", *files, "--monitor", "lambda", "--out", tmp_path)
    assert "<th>lambda</th>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(jf.JagsflowError, match="Already there"):
        jf.load(tmp_path / "fit.nc").report(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("summary.csv", ["fit", "INPUT", "conc ~ 1", *ENDLESS]),
        ("effects.csv", ["fit", "INPUT", "conc ~ 1", *ENDLESS]),
        ("summary.csv", ["fit", "INPUT", "conc ~ 1", "--by", "zone"]),
        ("data.R", ["code", "INPUT", "conc ~ 1"]),
        ("model.bug", ["run", "INPUT"]),
        ("data.R", ["run", "other.bug", "--data", "INPUT"]),
        ("inits7.R", ["run", "other.bug", "--inits", "INPUT"]),
    ],
)
def test_no_command_replaces_its_input(tmp_path, name, arguments):
    (out := tmp_path / "out").mkdir()
    (out / name).write_bytes(WELLS.read_bytes())
    (link := tmp_path / "link.csv").symlink_to(out / name)
    arguments = [link if each == "INPUT" else each for each in arguments]
    result = call(*arguments, "--out", out, "--overwrite")
    assert (result.exit_code, contents(out)) == (2, {name: WELLS.read_bytes()})
    assert "link.csv is an input" in result.stderr


@pytest.mark.parametrize(("shift", "doubted"), [(0, True), (5, False), (-1, False)])
def test_a_normal_model_that_makes_positive_data_negative_is_doubted(tmp_path, shift, doubted):
    file = saved(tmp_path, y=stats.beta(0.5, 1).ppf(RANKS) + shift)
    text = call(
        "fit", file, "y ~ 1", "--family", "normal", "--threshold", 50, "--components", 1
    ).stdout
    assert ("of values below 0" in text) == doubted
    assert ("If the fit holds, the mean is below" in text) == doubted


@pytest.mark.parametrize("right", ["Year + I(Year^2)", "Year * zone", "Year + zone"])
def test_only_a_term_on_its_own_is_a_trend(tmp_path, right):
    years = np.arange(60) // 3
    y = 0.9**years * np.random.default_rng(1).lognormal(0, 0.3, 60)
    file = saved(tmp_path, y=y, Year=2000 + years, zone=["a", "b"] * 30)
    text, alone = call("fit", file, f"y ~ {right}").stdout, right == "Year + zone"
    assert text.startswith("The trend with Year" if alone else "At the latest date")
    assert ("percent a year" in text.partition("Effects:")[2]) == alone
    assert ("no one row is its trend" in text) != alone


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize(("right", "level"), [("z", "a"), ("relevel(z, ref='b')", "b")])
def test_effects_name_the_reference_level(tmp_path, right, level):
    file = saved(tmp_path, y=stats.lognorm(1).ppf(RANKS), z=["b", "a", "c"] * 20)
    text = call("fit", file, f"y ~ {right}", "--out", tmp_path).stdout
    for shown in text, (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert re.findall(r"compared with z = (\w)", shown) == [level]


@pytest.mark.usefixtures("no_pictures")
def test_new_results_keep_private_files_private_and_clear_a_killed_run(tmp_path):
    call("fit", WELLS, "conc ~ 1", "--out", tmp_path)
    names = contents(tmp_path).keys()
    for name in names:
        (tmp_path / name).chmod(0o600)
    (left := tmp_path / ".partial-x1y2z3_4").mkdir()
    (left / "report.html").write_text("half")
    call("fit", WELLS, "conc ~ 1", "--out", tmp_path, "--overwrite")
    fit = jf.load(tmp_path / "fit.nc")
    fit.save(tmp_path / "fit.nc")
    fit.report(tmp_path / "report.html", overwrite=True)
    assert contents(tmp_path).keys() == names
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in names} == {0o600}


@pytest.mark.usefixtures("no_pictures")
@pytest.mark.parametrize("by", [[], ["--by", "zone", "--cores", 1]])
def test_a_table_that_was_not_asked_for_is_removed_only_if_a_run_wrote_it(tmp_path, by):
    (file := tmp_path / "exposure.csv").write_bytes(WELLS.read_bytes())
    arguments = "fit", file, "conc ~ 1", *by, "--out", tmp_path, "--overwrite"
    assert "is an input" in call(*arguments, "--oel", 5, *ENDLESS).stderr
    assert call(*arguments, "--times", 2).exit_code == 0 and (tmp_path / "survival.csv").exists()
    assert call(*arguments).exit_code == 0 and not (tmp_path / "survival.csv").exists()
    assert file.read_bytes() == WELLS.read_bytes()
