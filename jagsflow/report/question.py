"""What a user wants to know of a fit."""

from dataclasses import dataclass, fields
from typing import Any

from jagsflow.core.errors import ModelError
from jagsflow.families.base import Family
from jagsflow.model.specification import Specification
from jagsflow.results.quantities import PERCENTILES, check_threshold, in_data_units, usual
from jagsflow.results.subsets import subsets
from jagsflow.results.summary import LEVEL, check_level
from jagsflow.results.tables import contrasts, effects, exposure, prediction_limit, survival

# Each table that needs a value, and the attribute of a `Question` that holds it. An answer leads
# with their figures in this order.
ASKED_BY = {
    "effects": "measure",
    "contrasts": "contrasts",
    "survival": "times",
    "incidence": "competing",
    "restricted_mean": "horizon",
    "prediction_limit": "plan",
    "exposure": "oel",
}


@dataclass(frozen=True, eq=False)
class Question:
    """The fields are the arguments of `Fit.report`, and the options of `fit_each`."""

    threshold: float | str | None = None
    at: Any = None
    percentiles: Any = None
    level: float = LEVEL
    contrasts: str | None = None
    quantity: str = "median"
    future: int | None = None
    retest: str | None = None
    oel: float | str | None = None
    times: Any = None
    horizon: float | None = None
    competing: Any = None
    measure: str | None = None
    sensitivity: bool = False
    dic: bool = False

    @property
    def asks_anything(self) -> bool:
        """Beyond the defaults."""
        return any(repr(getattr(self, each.name)) != repr(each.default) for each in fields(self))

    @property
    def percents(self) -> Any:
        """The percentiles to report. Only those that were named lead the answer."""
        return PERCENTILES if self.percentiles is None else self.percentiles

    @property
    def standard(self) -> float | str | None:
        """What verdicts compare with."""
        return self.oel if self.threshold is None else self.threshold

    @property
    def plan(self) -> tuple[int, str | None] | None:
        """The future occasions and the retesting, if a prediction limit is wanted."""
        if self.future is None and self.retest is None:
            return None
        return 1 if self.future is None else self.future, self.retest

    @property
    def leading(self) -> list[str]:
        """The names of the tables that it adds to an answer, and whose figures lead that."""
        given = {name: getattr(self, option) for name, option in ASKED_BY.items()}
        if self.competing is not None:  # one minus survival is then no risk
            del given["survival"]
        return [name for name, value in given.items() if value is not None]

    @property
    def tables(self) -> list[str]:
        """Those, and any verdicts and checks."""
        checks = [name for name in ("sensitivity", "dic") if getattr(self, name)]
        return ["verdicts"] * (self.standard is not None) + self.leading + checks

    def check(self, family: Family) -> None:
        """Refuse what no data could answer."""
        check_level(self.level)
        check_threshold(self.threshold, family)
        usual(family, self.percents)
        contrasts.read_quantity(family, self.quantity, self.horizon)
        if self.quantity != Question.quantity and self.contrasts is None:
            raise ModelError("quantity says what contrasts compare. Name their factor too.")
        effects.check_measure(self.measure, family)
        if self.plan:
            prediction_limit.read_plan(*self.plan)
        if self.oel is not None:
            exposure.check_oel(self.oel, family)
        if self.times is not None or self.competing is not None:
            survival.read_times([] if self.times is None else self.times, family)
        if self.horizon is not None:
            survival.time_survived(self.horizon, family)

    def check_model(self, spec: Specification) -> None:
        """Refuse, without sampling, what does not suit these data."""
        in_data_units(self.threshold, spec)
        in_data_units(self.oel, spec)
        if self.at is not None:
            subsets(spec, self.at)
        if self.contrasts is not None and not spec.all_censored:
            contrasts.check_factor(spec, self.contrasts)
