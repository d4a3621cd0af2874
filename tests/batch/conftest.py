from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest

import jagsflow as jf


@pytest.fixture(scope="session")
def simulate():
    """Simulated lab results: site k is lognormal with mu = k and sigma = 0.5."""

    def simulate(sites=3, rows=20):
        names = [f"s{k:02}" for k in range(sites)] if isinstance(sites, int) else sites
        mu = np.repeat(np.arange(len(names)) % 5, rows)
        values = np.random.default_rng(1).lognormal(mu, 0.5)
        texts = ["<0.8" if value < 0.8 else f"{value:.4g}" for value in values]
        return pd.DataFrame({"site": [name for name in names for _ in range(rows)], "conc": texts})

    return simulate


@pytest.fixture(scope="session")
def fit_each():
    """On a thread, which starts much sooner than a process."""
    with ThreadPoolExecutor(1) as executor:
        yield partial(jf.fit_each, by="site", seed=1, executor=executor)
