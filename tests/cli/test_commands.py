import json

import pytest
from click.testing import CliRunner
from oracle import ROOT

import jagsflow as jf
from jagsflow.cli import main

WELLS = ROOT / "models" / "wells" / "results.csv"


def call(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_fit_prints_what_the_library_finds():
    result = call("fit", WELLS, "conc ~ 1", "--seed", 1, "--prior", "mu ~ dnorm(0, 1)", "--json")
    fit = jf.fit("conc ~ 1", jf.read_table(WELLS), priors={"mu": "dnorm(0, 1)"}, seed=1)
    assert result.exit_code == 0
    assert json.loads(result.stdout)["summary"] == fit.summary().to_dict(orient="index")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", WELLS, "cnoc ~ 1"], "Did you mean 'conc'"),
        (["fit", "absent.csv", "conc ~ 1"], "absent.csv"),
        (["fit", WELLS, "conc ~ 1", "--prior", "mu"], "as in BUGS"),
        (["fit", WELLS, "conc ~ 1", "--burnin", 10**9, "--out", WELLS / "out"], "Cannot write"),
        (["code", WELLS, "conc"], "one ~"),
        (["run", "absent.bug"], "absent.bug"),
    ],
)
def test_bad_input_exits_2_with_one_message(arguments, words):
    result = call(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count("Error:") == 1
    assert words in result.stderr


@pytest.mark.filterwarnings("always::jagsflow.ConvergenceWarning")
def test_no_convergence_exits_3():
    result = call("fit", WELLS, "conc ~ 1", "--seed", 1, "--draws", 20)
    assert result.exit_code == 3
    assert "NOT CONVERGED" in result.stdout


def test_code_writes_a_model_that_run_runs(tmp_path):
    written = call("code", WELLS, "conc ~ 1", "--out", tmp_path, "--seed", 1)
    assert written.stdout == (tmp_path / "model.bug").read_text()
    inits = [part for chain in "1234" for part in ("--inits", tmp_path / f"inits{chain}.R")]
    files = [tmp_path / "model.bug", "--data", tmp_path / "data.R", *inits]
    result = call("run", *files, "--monitor", "mu, sigma", "--form", "written", "--json")
    fit = jf.fit("conc ~ 1", jf.read_table(WELLS), form="dinterval", seed=1)
    assert json.loads(result.stdout)["summary"] == fit.summary().to_dict(orient="index")


def test_the_hand_written_example():
    folder = ROOT / "models" / "counts"
    files = [folder / "model.bug", "--data", folder / "data.R"]
    result = call("run", *files, "--monitor", "lambda", "--seed", 1, "--json")
    rate = json.loads(result.stdout)["summary"]["lambda"]
    assert rate["q2.5"] < 4 < rate["q97.5"]
