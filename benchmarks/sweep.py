"""Default fits of random designs: how many converge, and how long they take."""

import argparse
import signal
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from designs import random_design
from harness import print_table

import jagsflow as jf

LONGEST = 40  # CPU seconds, after which a fit is stopped
OUTCOMES = ["converged", "not converged", "refused", "stopped"]


def attempt(further: bool, seed: int) -> tuple[str, float]:
    """The outcome, and the CPU seconds of the fit."""
    warnings.simplefilter("ignore", jf.JagsflowWarning)
    design, began = random_design(seed, further), time.process_time()
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, LONGEST)
    try:
        fit = jf.fit(design.formula, design.table, **design.options, seed=seed, cores=1)
        outcome, reason = "converged" if fit.converged else "not converged", ""
    except jf.JagsflowError as error:
        outcome, reason = "refused", str(error)
    except KeyboardInterrupt:
        outcome, reason = "stopped", ""
    signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - began
    if outcome != "converged" or seconds > 10:
        print(f"{seed}: {outcome} in {seconds:.1f} s: {design} {reason}", flush=True)
    return outcome, seconds


def sweep(seeds: range, further: bool) -> dict[str, object]:
    with ProcessPoolExecutor() as pool:
        outcomes, seconds = zip(*pool.map(partial(attempt, further), seeds), strict=True)
    counts = {each: outcomes.count(each) for each in OUTCOMES}
    times = np.quantile(seconds, [0.5, 0.9, 0.95, 0.99])
    name = "all families and options" if further else "six families"
    return {"Designs": name} | counts | dict(zip(["50%", "90%", "95%", "99%"], times, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=500)
    parser.add_argument("--first", type=int, default=1000, help="the first design's seed")
    given = parser.parse_args()
    seeds = range(given.first, given.first + given.designs)
    print_table([sweep(seeds, further=False), sweep(seeds[: len(seeds) // 2], further=True)])
