"""jagsflow against the textbook model in rjags, PyMC with nutpie, and CmdStan, in one run."""

import argparse
import shutil
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import workloads
from cmdstanpy import compile_stan_file
from harness import TOOLS, Score, print_table, run_tool

SCRIPTS = {
    "jagsflow": "with_jagsflow.py",
    "rjags": "with_rjags.R",
    "PyMC": "with_pymc.py",
    "Stan": "with_stan.py",
}
REAL_SIZE = "tcereg", "lung"


def run(tool: str, workload: workloads.Workload, **options: Any) -> Score:
    job = {"family": workload.family, "side": workload.side, "formula": workload.formula}
    job |= {"seed": 1, "centred": False, "chains": 4, "adapt": 200, "burnin": 200}
    return run_tool(SCRIPTS[tool], workload.table, **job | options)


def throughput(name: str, workload: workloads.Workload, program: str) -> dict[str, object]:
    """The smallest bulk ESS per CPU second. With groups, a peer's better parameterisation."""
    rates, means = {}, {}
    for tool in SCRIPTS:
        options: dict[str, Any] = {"draws": 2000, "cores": 1, "program": program}
        if name == "classic":
            options |= {"draws": 10_000, "burnin": 1000, "chains": 1}  # rjags alone heeds chains
        elif tool == "rjags":  # far slower, so it gets a shorter run
            options |= {"chains": 1}
        choices = [False, True] if "g" in workload.table and tool in {"PyMC", "Stan"} else [False]
        scores = [run(tool, workload, centred=centred, **options) for centred in choices]
        rates[tool] = float(max(score.bulk_ess.min() / score.cpu for score in scores))
        means[tool] = scores[0].draws[0].mean(), scores[0].draws[0].std()
    if name != "classic":  # there the tools report different transforms of the rate
        gaps = [abs(means[tool][0] - means["jagsflow"][0]) for tool in ("PyMC", "Stan")]
        assert max(gaps) < 0.3 * means["jagsflow"][1], f"The tools disagree on {name}: {means}"
    ours = rates["jagsflow"]
    ratios = {"to rjags": rates["rjags"], "to best peer": max(rates["PyMC"], rates["Stan"])}
    return {"Workload": name} | rates | {key: ours / rate for key, rate in ratios.items()}


def time_to_answer(tool: str, workload: workloads.Workload, **options: Any) -> float:
    """The median of three new processes. A peer is told how many draws it needs, at no charge."""
    ladder: list[Any] = (
        [None] if tool == "jagsflow" else np.geomspace(400, 51200, 15).round().tolist()
    )
    for draws in ladder:
        options |= {"draws": draws and int(draws), "cores": 2}
        if (score := run(tool, workload, **options)).converged:
            return median([score.wall, *(run(tool, workload, **options).wall for _ in range(2))])
    return float("inf")


def latency(name: str, workload: workloads.Workload, program: str, compiling: float) -> dict:
    tools = [tool for tool in SCRIPTS if tool != "rjags" or name in REAL_SIZE]
    options = {"program": program, "centred": name == "40% censored, groups"}
    times = {tool: time_to_answer(tool, workload, **options) for tool in tools}
    compiled, times["Stan"] = times["Stan"], times["Stan"] + compiling
    ratio = min(times[tool] for tool in tools[1:]) / times["jagsflow"]
    shown = {tool: times.get(tool, "not run") for tool in SCRIPTS}
    return {"Workload": name} | shown | {"Stan, compiled": compiled, "times faster": ratio}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the real tcereg.csv and lung.csv")
    parser.add_argument("--only", nargs="*", help="the workloads to run")
    parser.add_argument("--table", choices=["throughput", "latency"], help="by default, both")
    arguments = parser.parse_args()
    chosen = {
        "classic": workloads.classic(),
        "40% censored": workloads.regression(0.4),
        "40% censored, groups": workloads.regression(0.4, groups=50),
        "85% censored": workloads.regression(0.85),
        "85% censored, groups": workloads.regression(0.85, groups=50),
        "tcereg": workloads.tcereg(arguments.data),
        "lung": workloads.lung(arguments.data),
        "30 coefficients": workloads.regression(0.4, predictors=29),
        "500 groups": workloads.regression(0.4, groups=500),
        "gamma regression": workloads.regression(0.4, rows=500, family="gamma"),
    }
    chosen = {name: chosen[name] for name in arguments.only or chosen}
    with TemporaryDirectory() as folder:
        source = shutil.copy(TOOLS / "censored.stan", folder)
        began = time.perf_counter()
        program = compile_stan_file(source)
        compiling = time.perf_counter() - began
        if arguments.table != "latency":
            print("Smallest bulk ESS per CPU second")
            print_table([throughput(name, each, program) for name, each in chosen.items()])
        if arguments.table != "throughput":
            print("Seconds from a new process to R-hat 1.01 and ESS 1,000")
            print_table([latency(name, each, program, compiling) for name, each in chosen.items()])


if __name__ == "__main__":
    main()
