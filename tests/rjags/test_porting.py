"""The examples in the docs of users' own models."""

import re

import numpy as np
from oracle import ROOT, Z


def run(name):
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)
    exec("".join(text for language, text in blocks if language == "python"), names := {})
    return names, [text for language, text in blocks if language == "text"]


def test_the_porting_guide_finds_the_truths_of_its_simulated_data():
    names, _ = run("guides/porting.md")
    out = names["out"]
    for name, truth in ("shape", 1.5), ("ratio", 0.6):
        logs = np.log(out.sims_list[name])
        assert abs(logs.mean() - np.log(truth)) < Z * logs.std()
    assert "rewritten for speed" in str(out)
    assert names["ranking"].index[0] == "weibull"
    hazard = names["fit"].effects(measure="hazard").iloc[0]
    assert hazard["lower"] < out.mean["ratio"] < hazard["upper"]
    birds = names["birds"]
    assert birds.fit.converged and birds.f["b"] > 0.95
    for name, truth in ("b", 1.5), ("p", 0.4), ("occupied", names["z"].sum()):
        assert abs(birds.mean[name] - truth) < Z * birds.sd[name]


def test_the_page_on_own_models_shows_what_its_example_prints(capsys):
    _, shown = run("own-models.md")
    assert shown[0] in capsys.readouterr().out
