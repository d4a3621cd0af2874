"""Each step takes a saved record from one format to the next. None is ever removed."""

from typing import Any

import numpy as np
import pandas as pd

from jagsflow.data.syntax import NAME, TOKEN
from jagsflow.formula.design import Design
from jagsflow.formula.right_side import read_right_side
from jagsflow.model.request import split_formula
from jagsflow.storage.columns import restore_column

_LOOSER_THAN_PRODUCTS = {",", "=", "&", "|", "!", "<", ">", "<=", ">=", "==", "!="}


def migrated(saved: dict[str, Any], version: int) -> dict[str, Any]:
    """Today's record, from that of a file in any format."""
    for step in [_from_1, _from_2, _from_3, _from_4][version - 1 :]:
        saved = step(saved)
    # Earlier releases marked a format 1 fit that they saved again, and left its formula as it was.
    if (spec := saved["spec"]) and spec.get("format_1"):
        return saved | {"spec": spec | _in_todays_notation(spec["sides"]["eta"])}
    return saved


def from_format_1(text: str) -> str:
    """A right side of format 1, written so that it means today what it meant then.

    There %% bound no tighter than * and /, so it gains brackets, as in `I((2 * t) %% 7)`. And a
    group's effects were independent, so `(x | g)` becomes `(x || g)`.
    """
    added: list[tuple[int, str]] = []
    starts, has_product, in_call = [0], [False], [False]  # of the term being read, at each depth
    previous, end = "", 0
    for match in TOKEN.finditer(text):
        token, after_value = match[0], previous[-1:].isalnum() or previous[-1:] in list(")._`'\"")
        starts[-1] = match.start() if starts[-1] < 0 else starts[-1]
        if token == "(":
            starts.append(-1)
            has_product.append(False)
            in_call.append(in_call[-1] or bool(NAME.fullmatch(previous)))
        elif token == ")" and len(starts) > 1:
            del starts[-1], has_product[-1], in_call[-1]
        elif token == "|" and not in_call[-1]:
            added.append((match.end(), "|"))
        elif token in _LOOSER_THAN_PRODUCTS or (token in "+-" and after_value):
            starts[-1], has_product[-1] = -1, False
        elif token in ("*", "/", "%", "%%"):
            if token == "%%" and has_product[-1]:
                added += [(starts[-1], "("), (end, ")")]
            has_product[-1] = token != "%%"
        previous, end = token, match.end()
    for place, sign in sorted(added, reverse=True):
        text = text[:place] + sign + text[place:]
    return text


def _in_todays_notation(side: str) -> dict[str, Any]:
    """A format 1 right side's part of the record. Its terms keep the labels that they had."""
    new = from_format_1(side)
    now, then = (read_right_side(text).variables for text in (new, side))
    renamed = {each.label: then[key].label for key, each in now.items()}
    return {"sides": {"eta": new}, "renamed": renamed}


def _from_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Such a fit has one spread and independent group effects, and its estimates are its draws'."""
    program, spec = dict(saved["program"]), saved["spec"]
    notes = [[text, "", bool(spec) and text not in spec["notes"]] for text in program.pop("notes")]
    program |= {"adapt": 0, "burnin": 25} if program["form"] == "marginal" else {}
    added = {"source": {}, "lattice": False, "rivals": [], "comparison": None}
    return saved | added | {"program": program, "notes": notes, "spec": spec and _spec_from_1(spec)}


def _spec_from_1(spec: dict[str, Any]) -> dict[str, Any]:
    rewritten, fixed = _in_todays_notation(split_formula(spec["formula"])[1]), spec["unknowns"]
    size = len(fixed) + len(spec["group_priors"])
    priors = []
    for u in fixed:
        link, weights = "log" if u["positive"] else "identity", u["weights"]
        priors.append([u["name"], u["prior"], link, np.pad(weights, (0, size - len(fixed)))])
    if spec["group_priors"]:
        table = pd.DataFrame({name: restore_column(c) for name, c in spec["predictors"].items()})
        design = Design(rewritten["sides"]["eta"], table, renamed=rewritten["renamed"])
        # Those were in the order written, and are now grouping by grouping.
        stated = dict(zip(design.group_terms_as_written, spec["group_priors"], strict=True))
        terms = [term for group in design.matrices.groups for term in group.terms]
        axes = np.eye(size)[len(fixed) :]
        priors += [[f"sd_{t}", stated[t], "log", axis] for t, axis in zip(terms, axes, strict=True)]
    return spec | {
        "notes": [[text, "", False] for text in spec["notes"]],
        "family": [spec["family"], False],
        **rewritten,
        "converted_from": [],
        "response": [spec["lower"], spec["upper"]],
        "window": None,
        "priors": priors,
    }


def _from_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Such a fit has no regions, and holds a row of weight n as n rows, which it keeps."""
    return saved | {"regions": [], "spec": saved["spec"] and saved["spec"] | {"weights": None}}


def _from_3(saved: dict[str, Any]) -> dict[str, Any]:
    """An average of families holds the weightiest's draws as its own, which it keeps."""
    if not (rivals := saved["rivals"]):
        return saved | {"models": [], "picks": None}
    first = [1 - sum(share for share, *_ in rivals), saved | {"rivals": []}, None]
    picks = np.zeros([saved["settings"][name] for name in ("chains", "draws")], dtype=int)
    return saved | {"models": [first, *rivals], "picks": picks}


def _from_4(saved: dict[str, Any]) -> dict[str, Any]:
    """Its family has no cure and no knots, which are the defaults of `get_family`."""
    return saved | {"spec": saved["spec"] and saved["spec"] | {"status": None}}
