"""What a user asks for: a formula and the options of its model, checked before any data."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import pandas as pd

from jagsflow.core.errors import ModelError, is_number
from jagsflow.core.options import Limit
from jagsflow.data.censored import as_bounds
from jagsflow.data.findings import raise_doubts
from jagsflow.data.response import Response, is_survival, read_response
from jagsflow.families.base import Family
from jagsflow.families.catalogue import get_family
from jagsflow.families.high import ROLES
from jagsflow.formula.censored import censored_predictors
from jagsflow.formula.predictors import select
from jagsflow.formula.right_side import columns_of, label_columns, read_right_side
from jagsflow.model.causes import status_codes
from jagsflow.model.terms.serial import read_serial

AUTO = "auto"
_SHARED = "beta", "sd_", "cor_", "high_", "serial_"  # what all families' parameters begin with
_FORMULA = re.compile(r"((?:`[^`]*`|[^~`])+)~((?:`[^`]*`|[^~`])+)")


@dataclass(frozen=True)
class Request:
    """The fields are the arguments of `jagsflow.fit`."""

    formula: str
    family: str | None = None
    priors: Mapping[str, str] | None = None
    missing: str | None = None
    spread: str = AUTO
    zeros: bool | str = False
    weights: str | None = None
    truncated: tuple[Limit, Limit] | None = None
    pool: bool = False
    components: int | str = AUTO
    cure: bool | str = False
    smooth: str | bool = AUTO
    serial: str | bool = AUTO

    def of_one_family(self) -> Self:
        """Itself, unless it asks for an average over families."""
        if self.family == AUTO:
            raise ModelError(
                "family='auto' averages several fits, so only fit and fit_each take it."
            )
        return self

    def __post_init__(self) -> None:
        if not isinstance(self.weights, str | None):
            raise ModelError("weights names a column of the data, as in weights='n'.")
        if self.components not in (AUTO, 1, 2) or self.components is True:
            raise ModelError(f"components is 'auto', 1 or 2, not {self.components!r}.")
        if self.smooth not in (AUTO, False):
            raise ModelError("smooth is 'auto' or False. To ask for a smooth, write s(date).")
        stated = {*self.priors} if isinstance(self.priors, Mapping) else set()
        if self.components != 2 and stated & {*ROLES}:
            raise ModelError("A prior for the high population needs components=2.")
        shared = all(str(name).startswith(_SHARED) for name in stated)
        if self.family == AUTO and not shared:
            raise ModelError(
                "Families name their parameters differently, so family='auto' takes priors only "
                "for beta, sd_ and cor_ parameters. Name the family."
            )
        ends = (None, None) if self.truncated is None else self.truncated
        if not isinstance(ends, tuple | list) or len(ends) != 2 or not all(map(_is_limit, ends)):
            raise ModelError(
                "truncated is (lower, upper), each a number, a column's name or None, as in "
                f"truncated=(0.5, None), not {self.truncated!r}."
            )
        if self.zeros and (self.truncated or self.is_survival):
            raise ModelError(
                "zeros= cannot be combined with truncated= or Surv(): a true zero would never have "
                "been in the data. Leave one of them out."
            )
        if not (self.distribution.spread or self.distribution.baseline) and "spread" in self.sides:
            raise ModelError(
                f"The {self.distribution.name} has no spread of its own, so spread= cannot vary "
                "it. Use the weibull or gamma for positive values, or negbinomial for counts."
            )

    @property
    def is_survival(self) -> bool:
        """Whether the response is written with `Surv()`."""
        return is_survival(split_formula(self.formula)[0])

    @cached_property
    def distribution(self) -> Family:
        """With 'auto', the default family, since all that it tries read the data alike."""
        default = "weibull" if self.is_survival or self.cure else "lognormal"
        name = default if self.family in (None, AUTO) else self.family
        components = 2 if self.components == 2 else 1
        return get_family(str(name), bool(self.zeros), components, bool(self.cure))

    @cached_property
    def sides(self) -> dict[str, str]:
        """The right side for each of the family's parameters that has one, by role."""
        sides = {"eta": split_formula(self.formula)[1]}
        if self.spread != AUTO:
            sides["spread"] = _other_side("spread", self.spread)
        if not isinstance(self.zeros, bool):
            sides["zero"] = _other_side("zeros", self.zeros)
        if not isinstance(self.cure, bool):
            sides["cure"] = _other_side("cure", self.cure)
        return {role: side for role, side in sides.items() if role == "eta" or side != "1"}

    @property
    def predictors(self) -> list[str]:
        """The columns that the right sides use, and those of the series."""
        names = {name for side in self.sides.values() for name in columns_of(side)}
        return sorted(names.union(self.series))

    @property
    def series(self) -> list[str]:
        """The column of time that `serial` names, then any that tell series apart."""
        return [] if self.serial in (AUTO, False) else read_serial(self.serial)

    @property
    def other_columns(self) -> list[str]:
        """Those of the weights and the truncation."""
        return [name for name in [self.weights, *(self.truncated or ())] if isinstance(name, str)]

    def read(self, table: pd.DataFrame, lenient: bool = False) -> tuple[Response, pd.DataFrame]:
        """The response, and the other columns that the model uses, typed."""
        names, sides = [*dict.fromkeys(self.predictors + self.other_columns)], self.sides.values()
        valued = {n for side in sides for n in columns_of(side) if n not in label_columns(side)}
        valued |= {*self.other_columns, *self.series[:1]}
        labels = [name for name in self.predictors if name not in valued]
        left_side, texts = split_formula(self.formula)[0], self._censored_predictors(table)
        plain = [name for name in self.predictors if name not in texts]
        shared: dict[str, Any] = {"missing": self.missing, "predictors": plain, "pool": self.pool}
        shared["lenient"] = lenient
        beside = [left_side, *texts.values()] if texts else []
        read = partial(read_response, table=table, used=self.other_columns, beside=beside)
        raise_doubts(table, [name for name in names if name not in texts])
        censored = {n: read(t, positive=False, **shared) for n, t in texts.items()}
        bounds = {name: as_bounds(each.values) for name, each in censored.items()}
        columns = select(table.assign(**bounds) if bounds else table, names, labels)
        support = self.distribution.support
        shared |= {"zeros": bool(self.zeros), "counts": support.discrete}
        response = read(left_side, positive=support.on_logs, **shared)
        if response.name in censored:
            raise ModelError(f"{response.name} is on both sides of the formula. Take one out.")
        columns = columns.assign(**status_codes(left_side, table)) if self.is_survival else columns
        return replace(response, predictors=tuple(censored.values())), columns

    def _censored_predictors(self, table: pd.DataFrame) -> dict[str, str]:
        found = censored_predictors(self.sides["eta"], table)
        for role, side in list(self.sides.items())[1:]:
            for name in {*censored_predictors(side, table), *found} & {*columns_of(side)}:
                raise ModelError(
                    f"{name} is a censored predictor, so it cannot predict the "
                    f"{role}{' share' * (role != 'spread')}. Keep it in the formula alone, or use "
                    "a factor of its ranges."
                )
        return found


def split_formula(formula: str) -> tuple[str, str]:
    """The text on each side of the ~."""
    match = _FORMULA.fullmatch(formula) if isinstance(formula, str) else None
    if not match or not all(side.strip() for side in match.groups()):
        raise ModelError(
            f"A formula is a response, one ~ and predictors, as in 'conc ~ 1', not {formula!r}."
        )
    return match[1].strip(), match[2].strip()


def _other_side(option: str, text: Any) -> str:
    if not isinstance(text, str) or not (side := text.strip().removeprefix("~").strip()):
        raise ModelError(f"{option} takes a right side, as in {option}='~ zone', not {text!r}.")
    terms = read_right_side(side)
    if terms.varying or terms.offsets or terms.smooths or () not in terms.fixed:
        raise ModelError(
            f"{option}= takes an intercept and fixed terms, as in '~ zone + depth', and no "
            "(... | group), s(), offset() or 0. Write a grouping as a factor."
        )
    return side


def _is_limit(value: Any) -> bool:
    return (is_number(value) and value == value) or isinstance(value, str | None)
