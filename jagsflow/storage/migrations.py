"""Each step takes a saved record from one format to the next. None is ever removed."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.formula.design import Design
from jagsflow.model.request import split_formula
from jagsflow.storage.columns import restore_column


def _from_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Such a fit has one spread and independent group effects, and its estimates are its draws'."""
    program, spec = dict(saved["program"]), saved["spec"]
    notes = [[text, "", bool(spec) and text not in spec["notes"]] for text in program.pop("notes")]
    program |= {"adapt": 0, "burnin": 25} if program["form"] == "marginal" else {}
    added = {"source": {}, "lattice": False, "rivals": [], "comparison": None}
    return saved | added | {"program": program, "notes": notes, "spec": spec and _spec_from_1(spec)}


def _spec_from_1(spec: dict[str, Any]) -> dict[str, Any]:
    side, fixed = split_formula(spec["formula"])[1], spec["unknowns"]
    size = len(fixed) + len(spec["group_priors"])
    priors = [
        [
            u["name"],
            u["prior"],
            "log" if u["positive"] else "identity",
            np.pad(u["weights"], (0, size - len(fixed))),
        ]
        for u in fixed
    ]
    if spec["group_priors"]:
        table = pd.DataFrame({name: restore_column(c) for name, c in spec["predictors"].items()})
        design = Design(side, table, format_1=True)
        # Those were in the order written, and are now grouping by grouping.
        stated = dict(zip(design.group_terms_as_written, spec["group_priors"], strict=True))
        terms = [term for group in design.matrices.groups for term in group.terms]
        axes = np.eye(size)[len(fixed) :]
        priors += [[f"sd_{t}", stated[t], "log", axis] for t, axis in zip(terms, axes, strict=True)]
    return spec | {
        "notes": [[text, "", False] for text in spec["notes"]],
        "family": [spec["family"], False],
        "sides": {"eta": side},
        "format_1": True,
        "converted_from": [],
        "response": [spec["lower"], spec["upper"]],
        "window": None,
        "priors": priors,
    }


def _from_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Such a fit has no regions, and holds a row of weight n as n rows, which it keeps."""
    return saved | {"regions": [], "spec": saved["spec"] and saved["spec"] | {"weights": None}}


MIGRATIONS = [_from_1, _from_2]
