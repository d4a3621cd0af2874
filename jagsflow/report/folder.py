"""A folder of results: the page, the tables, the saved fit and the runnable model."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from jagsflow.core import files
from jagsflow.core.errors import JagsflowError, listing
from jagsflow.report.answer import HEADINGS, Answer
from jagsflow.results.inference import Inference
from jagsflow.results.summary import parameter_summary

PAGE = "report.html"
_TABLES = "current_levels", "estimates", "effects", "kaplan_meier", "comparison", "summary"
_NAMES = PAGE, "fit.nc", "model.bug", "data.R", "run.R", *(f"{name}.csv" for name in _TABLES)
_FORMULA_STARTS = "=", "+", "-", "@"  # of a spreadsheet's cell


def check_folder(
    folder: Path, overwrite: bool, inputs: Iterable[Path] = (), tables: Iterable[str] = ()
) -> None:
    """Refuse a folder that cannot be written, or that holds inputs or results to be kept."""
    files.check_writable(folder)
    earlier = result_files(folder, tables)
    files.refuse_inputs(inputs, earlier)
    files.refuse_existing([] if overwrite else earlier)
    if folders := [path for path in earlier if path.is_dir()]:
        raise JagsflowError(f"A folder is in the way: {listing(folders)}. Choose another place.")


def write_folder(
    fit: Inference,
    save: Callable[[Path], object],
    answer: Answer | None,
    folder: Path,
    overwrite: bool,
    source: str | None = None,
) -> Path:
    """Everything is written aside first, so that a failure never mixes two runs' results."""
    from jagsflow.report.html.page import page

    tables = answer.tables if answer else {}
    with files.scratch_folder(folder) as aside:
        check_folder(folder, overwrite, tables=tables)
        settings = fit.run.settings
        files.write_text(aside / PAGE, page(fit, answer, source))
        for name, table in (tables | {"summary": parameter_summary(fit.run)}).items():
            frame = table.frame()
            if not fit.converged:
                frame.insert(0, "warning", "NOT CONVERGED")
            write_csv(frame, aside / f"{name}.csv")
        save(aside / "fit.nc")
        fit.program.write(aside, settings.chains, settings.seed)

        stale = [path for path in result_files(folder) if not (aside / path.name).exists()]
        for path in list(aside.iterdir()):
            files.move_over(path, folder / path.name)
        for path in stale:
            path.unlink()
    return folder / PAGE


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` with its index, whole or not at all. Numbers keep every digit.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    flat = table.reset_index(allow_duplicates=True)
    for place, dtype in enumerate(flat.dtypes):
        if dtype.kind not in "fiub":
            flat.isetitem(place, flat.iloc[:, place].astype(object).map(_as_text))
    flat.columns = pd.Index([_as_text(name) for name in flat.columns])
    files.write_text(path, flat.to_csv(index=False, lineterminator="\r\n"))


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def result_files(folder: Path, tables: Iterable[str] = ()) -> list[Path]:
    """The files here that new results, with these `tables`, would replace or remove.

    A file such as survival.csv may be the user's own, unless the page here lists it.
    """
    inits = [path for path in sorted(folder.glob("inits*.R")) if path.stem[5:].isdigit()]
    names = dict.fromkeys([*_NAMES, *(f"{name}.csv" for name in [*tables, *_listed(folder)])])
    return [folder / name for name in names if (folder / name).exists()] + inits


def _listed(folder: Path) -> list[str]:
    try:
        found = re.search(rb'<meta name="tables" content="([\w ]*)">', (folder / PAGE).read_bytes())
    except OSError:
        return []
    return [name for name in found[1].decode().split() if name in HEADINGS] if found else []
