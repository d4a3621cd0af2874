"""Many small fits: `fit_each` against a loop in rjags, and a PyMC model compiled once."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import workloads
from harness import TOOLS, cpu_with_children, print_table, run_tool

GROUPS = 1000


def ours(groups: int, cores: int) -> dict[str, float]:
    """A whole new process and its workers, held to `cores` cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with TemporaryDirectory() as name:
        workloads.programme(groups).to_csv(Path(name, "data.csv"), index=False)
        job = {"formula": "censored(y, left=censored) ~ 1", "cores": cores}
        Path(name, "job.json").write_text(json.dumps(job))
        began, spent = time.perf_counter(), cpu_with_children()
        printed = subprocess.check_output(
            [sys.executable, TOOLS / "each_jagsflow.py"],
            cwd=name,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        wall, cpu = time.perf_counter() - began, cpu_with_children() - spent
    call, ess = map(float, printed.split())
    times = {"The call": call, "The process": wall, "CPU seconds": cpu}
    return {"Groups": groups, "Cores": cores} | times | {"ESS": ess}


def peer(script: str, ess: float, **options: object) -> dict[str, float]:
    """With as many draws as give the same median ESS, found on a tenth of the groups."""
    job = {"family": "lognormal", "side": "left", "seed": 1, "chains": 4, "adapt": 0, "burnin": 100}

    def measure(groups: int, draws: int) -> tuple[float, float]:
        score = run_tool(script, workloads.programme(groups), draws=draws, **job | options)
        return score.cpu, float(np.median(score.bulk_ess.reshape(groups, 2).min(axis=1)))

    cpu, found = measure(GROUPS, round(500 * ess / measure(GROUPS // 10, 500)[1]))
    return {"ESS": found, "Fits per CPU second": GROUPS / cpu}


if __name__ == "__main__":
    repeats = zip(*[(ours(GROUPS, 1), ours(GROUPS, 2)) for _ in range(3)], strict=True)
    runs = [sorted(each, key=lambda run: run["The call"])[1] for each in repeats]
    runs.append(ours(10 * GROUPS, 2))
    print_table(runs)
    ess, rate = runs[0]["ESS"], GROUPS / runs[0]["CPU seconds"]
    print_table(
        [
            {"Tool": "jagsflow", "ESS": ess, "Fits per CPU second": rate},
            {"Tool": "rjags, textbook"} | peer("with_rjags.R", ess, burnin=1000, checked=True),
            {"Tool": "rjags, draws only"} | peer("with_rjags.R", ess),
            {"Tool": "PyMC, draws only"} | peer("each_pymc.py", ess),
        ]
    )
