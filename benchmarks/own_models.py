"""Users' own BUGS models in `jf.sample`, against the better of rjags with and without glm."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import Score, print_table, run_tool
from own_cases import Case, from_folder, simulated

from jagsflow.own.model import prepare

DRAWS = 10_000


def compare(name: str, case: Case, seed: int) -> dict[str, object]:
    """The smallest bulk ESS per CPU second, and the seconds that the default settings take."""
    with TemporaryDirectory() as folder:
        prepare(case.code, case.data, None, case.monitor, chains=4, seed=seed).write(
            folder, 4, seed
        )
        job = {"exported": folder, "monitor": case.monitor, "draws": DRAWS, "seed": seed}

        def run(script: str, **options: object) -> Score:
            return run_tool(script, pd.DataFrame(), **job | options)

        ours = run("own_jagsflow.py", form="auto")
        ran = Path(folder, "ran.txt").read_text()
        theirs = [run("own_rjags.R", glm=glm, chains=case.rjags_chains) for glm in (False, True)]
        auto, written = (
            run("own_jagsflow.py", form=form, draws=None).cpu for form in ("auto", "written")
        )
    best = max(theirs, key=rate)
    means, sds = (statistic(ours.draws, axis=(1, 2)) for statistic in (np.mean, np.std))
    errors = sds * np.sqrt(1 / ours.bulk_ess + 1 / best.bulk_ess)
    gap = np.max(np.abs(means - best.draws.mean(axis=(1, 2))) / errors)
    assert gap < 5, f"The means of {name} are {gap:.1f} standard errors from rjags's."
    return {
        "Model": name,
        "Ran as": ran,
        "jagsflow": rate(ours),
        "rjags": rate(theirs[0]),
        "rjags with glm": rate(theirs[1]),
        "times faster": rate(ours) / rate(best),
        "CPU seconds to converge": auto,
        "as written": written,
    }


def rate(score: Score) -> float:
    return float(score.bulk_ess.min() / score.cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases",
        type=Path,
        help="a folder of further models: each a folder, at any depth, with model.bug, data.json "
        "and an expected.json that names the nodes to judge",
    )
    parser.add_argument("--only", nargs="*", help="the models to run")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    cases = simulated() | (from_folder(arguments.cases) if arguments.cases else {})
    print(f"Smallest bulk ESS per CPU second, with {DRAWS:,} draws a chain")
    print_table([compare(name, cases[name], arguments.seed) for name in arguments.only or cases])


if __name__ == "__main__":
    main()
