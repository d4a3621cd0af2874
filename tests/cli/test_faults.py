"""Faults of the machine, not the data, end in one message that names them."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from oracle import ROOT

import jagsflow as jf
from jagsflow.cli import main

WELLS = ROOT / "models" / "wells" / "results.csv"
FIT = ["fit", str(WELLS), "conc ~ 1", "--seed", "1"]
LOCKED_OUT = """
import os, sys
import jagsflow as jf

fit = jf.load(sys.argv[1])
fit.save("locked.nc").chmod(0)
os.mkdir("no", 0)
if os.geteuid() == 0:  # whom no permission stops
    os.chmod(".", 0o755)
    os.seteuid(65534)
for act, path in [
    (fit.program.write, "no/x"), (fit.save, "no/a.nc"), (jf.load, "no/a.nc"), (jf.load, "locked.nc")
]:
    try:
        act(path)
    except jf.JagsflowError as error:
        print(error)
"""


def python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([sys.executable, *arguments], text=True, check=False, **options)


def assert_one_message(status, said, words):
    assert (status, len(said.splitlines())) == (2, 1), said
    assert words in said


def test_no_permission(tmp_path):
    done = python("-c", LOCKED_OUT, ROOT / "tests" / "reference" / "format1.nc", cwd=tmp_path)
    (tmp_path / "no").chmod(0o700)
    assert done.stdout.count("Permission denied") == 4, done.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
def test_a_full_stdout():
    with Path("/dev/full").open("w") as full:
        done = python("-m", "jagsflow", *FIT, "--json", stdout=full)
    assert_one_message(done.returncode, done.stderr, "No space left")


def test_a_limit_on_file_size_is_not_blamed_on_the_workers(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    options = "--by", "zone", "--cores", "1", "--out", tmp_path
    done = python("-B", "-m", "jagsflow", *FIT, *options, preexec_fn=limit)
    assert_one_message(done.returncode, done.stderr, "File too large")


def test_no_memory(monkeypatch):
    monkeypatch.setattr(jf, "read_table", lambda *_, **__: bytearray(2**62))
    done = CliRunner().invoke(main, FIT)
    assert_one_message(done.exit_code, done.stderr, "Out of memory")


def test_nothing_printed_from_c_reaches_the_json(tmp_path):
    """As JAGS prints its warnings. This prints whenever a model is compiled."""
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes, sys\n"
        "def chatter(event, arguments):\n"
        "    if event == 'tempfile.mkstemp' and str(arguments[0]).endswith('.bug'):\n"
        "        ctypes.CDLL(None).puts(b'chatter' * 2000)\n"
        "sys.addaudithook(chatter)\n"
    )
    paths = os.pathsep.join([str(tmp_path), str(ROOT)])
    for more in [], ["--by", "zone", "--cores", "1"]:
        done = python(
            "-m", "jagsflow", *FIT, "--json", *more, env=os.environ | {"PYTHONPATH": paths}
        )
        assert json.loads(done.stdout)["seed"] == 1 and "chatter" in done.stderr
