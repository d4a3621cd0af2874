"""What the Python tools share: their job, their report, and the peers' prepared data."""

import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

job = json.loads(Path("job.json").read_text())


def cpu() -> float:
    return sum(os.times()[2:4]) + time.process_time()


def report(seconds: float, *blocks: np.ndarray) -> None:
    """Each block is (chain, draw, ...)."""
    draws = np.concatenate([block.reshape(*block.shape[:2], -1) for block in blocks], axis=2)
    draws = draws.transpose(2, 0, 1)
    np.ascontiguousarray(draws, dtype=float).tofile("draws.bin")
    Path("result.json").write_text(json.dumps({"cpu": seconds, "shape": draws.shape}))


class Prepared:
    """As an expert would: centred, orthogonal predictors, and equal censored rows merged."""

    def __init__(self) -> None:
        table = pd.read_csv("data.csv")
        x = table.filter(like="x").to_numpy()
        self.means = x.mean(axis=0)
        self.basis = np.linalg.inv(np.linalg.qr(x - self.means, mode="r") / np.sqrt(len(x)))
        self.groups = int(table["g"].max()) if "g" in table else 0
        self.centre = float(np.log(table["y"]).mean())
        self.measured = self._rows(table[table["censored"] == 0])
        self.censored = self._rows(table[table["censored"] == 1].value_counts().reset_index())

    def _rows(self, table: pd.DataFrame) -> dict[str, Any]:
        return {
            "n": len(table),
            "y": np.log(table["y"].to_numpy()),
            "q": (table.filter(like="x").to_numpy() - self.means) @ self.basis,
            "g": table["g"].to_numpy() if "g" in table else np.ones(len(table), dtype=int),
            "count": table["count"].to_numpy() if "count" in table else np.ones(len(table)),
        }

    def coefficients(self, alpha: np.ndarray, theta: np.ndarray) -> list[np.ndarray]:
        slopes = theta @ self.basis.T
        return [alpha - slopes @ self.means, slopes]
