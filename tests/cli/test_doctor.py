"""jagsflow doctor on sound and broken installations, and what the command line imports."""

import os
import platform
import re
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.metadata import version

import pytest
from click.testing import CliRunner
from marks import slow

import jagsflow as jf
from jagsflow.cli import main

NUMERICAL = {"arviz", "formulaic", "matplotlib", "numpy", "pandas", "pyjags", "scipy", "xarray"}


def run(*arguments, **environment):
    command = [sys.executable, "-m", "jagsflow", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_doctor_lists_versions_and_modules_and_fits():
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 0, result.output
    shown = dict(re.findall(r"^(.+?)  +(.+)$", result.stdout, re.MULTILINE))
    for name in ["jagsflow", "pyjags", "ArviZ"]:
        assert shown[name] == version(name)
    assert shown["Python"].startswith(platform.python_version())
    assert shown["JAGS"].startswith("4.")
    assert {"basemod", "bugs", "glm"} <= set(shown["modules"].split(", "))
    assert "exact one is 0.400" in shown["tiny fit"]
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("files", "cause", "remedy"),
    [
        ({"numpy/__init__.py": "raise ImportError('wrong CPU')"}, "wrong CPU", "new virtual"),
        ({"pyjags/__init__.py": ""}, "no compiled console", "--force-reinstall"),
        slow(
            {"pyjags/__init__.py": "", f"pyjags/console{EXTENSION_SUFFIXES[0]}": "cut short"},
            "JAGS failed. ImportError",
            "Docker image",
        ),
    ],
)
def test_doctor_explains_a_broken_installation(tmp_path, files, cause, remedy):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = run("doctor", PYTHONPATH=str(tmp_path))
    assert result.returncode == 1
    assert platform.python_version() in result.stdout
    assert cause in result.stderr
    assert remedy in result.stderr
    assert "Traceback" not in result.stderr


def test_doctor_notices_a_wrong_answer(monkeypatch):
    fit = jf.fit

    def ignore_censoring(formula, data, *arguments, **options):
        return fit(formula, {"t": [t.lstrip(">") for t in data["t"]]}, *arguments, **options)

    monkeypatch.setattr(jf, "fit", ignore_censoring)
    result = CliRunner().invoke(main, ["doctor"])
    assert result.exit_code == 1
    assert "where the exact one is 0.400" in result.stderr


@pytest.mark.parametrize("words", ["--help", "--version", *(f"{c} --help" for c in main.commands)])
def test_help_and_version_load_no_numerical_library(words):
    result = run(*words.split(), PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported
    assert not imported & NUMERICAL
