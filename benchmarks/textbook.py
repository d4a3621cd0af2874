"""What the default form gains over `form="written"` on textbook models, in whole calls."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from harness import print_table
from own_cases import Case
from textbook_cases import textbook

import jagsflow as jf

DRAWS = 2500
GAIN = 1.25  # a ratio of rates that is more than their noise


def run(case: Case, form: str, seed: int) -> tuple[float, pd.DataFrame, str | None]:
    """The smallest bulk ESS per CPU second, the summary, and the form that ran."""
    began = time.process_time()
    options = {"monitor": case.monitor, "seed": seed, "cores": 1, "draws": DRAWS, "form": form}
    fit = jf.sample(case.code, case.data, **options)
    table = fit.summary()
    return table["ess_bulk"].min() / (time.process_time() - began), table, fit.program.form


def compare(name: str, case: Case, seed: int) -> dict[str, object]:
    (ours, first, form), (written, second, _) = (run(case, f, seed) for f in ("auto", "written"))
    errors = np.sqrt(sum(each["sd"] ** 2 / each["ess_bulk"] for each in (first, second)))
    return {
        "Model": name,
        "Ran as": form,
        "default": ours,
        "written": written,
        "times faster": ours / written,
        "largest gap, in standard errors": ((first["mean"] - second["mean"]).abs() / errors).max(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", help="the models to run")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    cases = textbook(arguments.seed)
    print(f"Smallest bulk ESS per CPU second, with {DRAWS:,} draws a chain")
    rows = [compare(name, cases[name], arguments.seed) for name in arguments.only or cases]
    print_table(rows)
    gains = np.array([row["times faster"] for row in rows])
    print(f"{(gains > GAIN).sum()} of {len(gains)} gain. The median is {np.median(gains):.2g}.")


if __name__ == "__main__":
    main()
