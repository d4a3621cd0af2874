"""jagsflow fit --by. All data are simulated."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import jagsflow as jf
from jagsflow.cli import main


@pytest.fixture
def command(tmp_path):
    def command(table, *options):
        table.to_csv(tmp_path / "data.csv", index=False)
        arguments = ["fit", tmp_path / "data.csv", "--cores", "1", *options]
        return CliRunner().invoke(main, list(map(str, arguments)))

    return command


def test_a_failed_group_exits_3_with_the_whole_table(command, simulate):
    data = simulate(2).assign(analyte="Pb")
    options = "conc ~ 1", "--by", "analyte, site", "--seed", "1", "--threshold", "3", "--json"
    data.loc[:19, "conc"] = ["<1"] * 19 + [">0.2"]
    done = command(data, *options)
    assert done.exit_code == 3 and "1 of 2 groups could not be fitted" in done.stderr
    failed, fitted = json.loads(done.stdout)["groups"]
    assert (failed["site"], failed["limits"], failed["mean"]) == ("s00", "<1 (19), >0.2 (1)", None)
    assert fitted["analyte"] == "Pb" and 0.2 < fitted["exceedance"] < 0.7


def test_a_scheduler_needs_dask(command, simulate, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = command(simulate(), "conc ~ 1", "--by", "site", "--scheduler", "never-contacted")
    assert done.exit_code == 2 and "pip install 'dask[distributed]'" in done.stderr


def test_a_scheduler_that_does_not_answer(command, simulate):
    pytest.importorskip("distributed")
    impatient = pytest.importorskip("dask").config.set(
        {"distributed.comm.timeouts.connect": "0.2s"}
    )
    with socket.socket() as deaf, impatient:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = command(simulate(), "conc ~ 1", "--by", "site", "--scheduler", address)
    assert done.exit_code == 2 and "Cannot reach a Dask scheduler" in done.stderr


def test_a_run_resumes_after_ctrl_c_and_kill_9(command, simulate, tmp_path):
    data, out = simulate(60), tmp_path / "out"
    data.to_csv(tmp_path / "data.csv", index=False)
    options = ["conc ~ 1", "--by", "site", "--out", str(out), "--cores", "1"]

    def stopped_by(stop):
        saved = len(list(out.glob("groups/*.json")))
        process = subprocess.Popen(
            [sys.executable, "-m", "jagsflow", "fit", tmp_path / "data.csv", *options],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test run in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while len(list(out.glob("groups/*.json"))) == saved and process.poll() is None:
            time.sleep(0.005)
        stop(process)
        return process.communicate(timeout=120)[1]  # the pipe closes once the workers have gone too

    said = stopped_by(lambda process: os.killpg(process.pid, signal.SIGINT))
    assert "The same command resumes" in said and "Traceback" not in said

    def try_another_run_then_kill(process):
        process.send_signal(signal.SIGSTOP)
        try:
            return refusals.append(command(data, *options, "--family", "weibull", "--overwrite"))
        finally:
            process.kill()

    refusals = []
    stopped_by(try_another_run_then_kill)
    assert refusals[0].exit_code == 2 and "Another run is writing" in refusals[0].stderr
    finished = {path: path.stat().st_ino for path in out.glob("groups/*.json")}
    assert 2 <= len(finished) < 60

    resumed = command(data, *options)
    assert all(path.stat().st_ino == inode for path, inode in finished.items())
    seed = json.loads((out / "run.json").read_text())["run"]["seed"]
    whole = command(data, *options[:3], "--seed", str(seed))
    assert resumed.exit_code == 0 and resumed.stdout == whole.stdout


def test_a_repeated_by_adds_columns(command, simulate):
    data = simulate(2).assign(**{"name, as sent": "Pb", "lab": "x"})
    by = "--by", "site,lab", "--by", "name, as sent"
    found = json.loads(command(data, "conc ~ 1", *by, "--seed", "1", "--json").stdout)
    assert (found["by"], len(found["groups"])) == (["site", "lab", "name, as sent"], 2)


@pytest.mark.filterwarnings("always::jagsflow.JagsflowWarning")
def test_each_group_gets_its_trend(command, tmp_path):
    years, out = np.tile(np.arange(20), 3), tmp_path / "out"
    conc = np.repeat([0.9, 1.2, 1], 20) ** years * np.random.default_rng(1).lognormal(0, 0.1, 60)
    data = pd.DataFrame({"well": np.repeat(list("abc"), 20), "year": 2000 + years})
    data["conc"] = [*conc[:40].round(4), *conc[40:59].round(4), "1..5"]
    options = "--by", "well", "--seed", "1", "--out", str(out)
    text = command(data, "conc ~ year", *options).stdout
    table = pd.read_csv(out / "effects.csv", index_col="well")
    assert table["estimate"].tolist() == pytest.approx([-10, 20, np.nan], abs=1.5, nan_ok=True)
    assert table["reason"].notna().tolist() == [False, False, True]
    own = jf.load(next(out.glob("groups/b-*.nc"))).effects().loc["year"]
    assert table.loc["b", own.index].tolist() == pytest.approx(own.tolist())
    for shown in text, (out / "overview.html").read_text(encoding="utf-8"):
        assert "percent a year" in shown and f"{own['estimate']:+.1f}%" in shown
    assert command(data, "conc ~ year", *options).stdout == text  # from the saved records

    assert "trend" not in command(data, "conc ~ 1", *options, "--overwrite").stdout
    assert not (out / "effects.csv").exists()
