"""Running one tool in a new process, and scoring its draws with ArviZ."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

TOOLS = Path(__file__).parent / "tools"
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")


@dataclass(frozen=True)
class Score:
    """`cpu` leaves out imports and the compilation of C++ or Numba code; `wall` holds all."""

    cpu: float
    wall: float
    draws: np.ndarray  # (parameter, chain, draw)

    @property
    def bulk_ess(self) -> np.ndarray:
        return array_stats.ess(self.draws)

    @property
    def converged(self) -> bool:
        ess = min(self.bulk_ess.min(), array_stats.ess(self.draws, method="tail", prob=0.89).min())
        return ess >= 1000 and array_stats.rhat(self.draws).max() <= 1.01


def run_tool(script: str, table: pd.DataFrame, **job: object) -> Score:
    """The script reads job.json and data.csv, and writes result.json and draws.bin."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        table.to_csv(folder / "data.csv", index=False)
        (folder / "job.json").write_text(json.dumps(job))
        command = ["Rscript" if script.endswith(".R") else sys.executable, str(TOOLS / script)]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=os.environ | ONE_THREAD, capture_output=True)
        wall = time.perf_counter() - began
        if done.returncode:
            sys.exit(done.stderr.decode())
        result = json.loads((folder / "result.json").read_text())
        return Score(
            result["cpu"], wall, np.fromfile(folder / "draws.bin").reshape(result["shape"])
        )


def cpu_with_children() -> float:
    usages = map(resource.getrusage, [resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN])
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def print_table(rows: list[dict[str, object]]) -> None:
    """As Markdown, ready for results/."""

    def cell(value: object) -> str:
        return f"{float(f'{value:.3g}'):,.10g}" if isinstance(value, float) else str(value)

    for cells in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
        print(f"| {' | '.join(map(cell, cells))} |", flush=True)
    print()
