import re
import shlex

import pytest
from click.testing import CliRunner
from oracle import ROOT

from jagsflow.cli import main

NUMBER = r"\d+(?:\.\d+)?"


@pytest.mark.filterwarnings("ignore:.*Pareto k")
def test_the_walk_through_runs_and_prints_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8"), {}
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

    effects = names["fit"].effects()
    for term, truth in {"zone[source]": 2, "date": -10}.items():
        assert effects.loc[term, "lower"] < truth < effects.loc[term, "upper"]
