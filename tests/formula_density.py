"""The models of docs/models.md in SciPy, at many points at once.

`values` maps names as the summary has them, such as `beta[x]` or `g_effect[a]`, to a column with a
cell for each point. A censored variable's name maps to its logs or values: (point, row).
"""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from oracle import FURTHER_LAWS, LAWS, FlexibleLaw
from scipy import stats

COUNTS = "poisson", "negbinomial"
REAL = "normal", "student"
GROUPINGS = "g", "h", "g:k"
PRIORS = {
    "dnorm": lambda mean, precision: stats.norm(mean, precision**-0.5),
    "dlnorm": lambda mean, precision: LAWS["lognormal"](mean, precision**-0.5),
    "dt": lambda mean, precision, freedom: stats.t(freedom, mean, precision**-0.5),
    "dlogis": lambda mean, rate: stats.logistic(mean, 1 / rate),
    "ddexp": lambda mean, rate: stats.laplace(mean, 1 / rate),
    "dunif": lambda low, high: stats.uniform(low, high - low),
    "dgamma": LAWS["gamma"],
    "dgen.gamma": lambda shape, rate, power: stats.gengamma(shape, power, scale=1 / rate),
    "dexp": LAWS["exponential"],
    "dchisqr": stats.chi2,
    "dweib": lambda shape, rate: stats.weibull_min(shape, scale=rate ** (-1 / shape)),
    "dpar": lambda shape, least: stats.pareto(shape, scale=least),
    "dbeta": stats.beta,
}
# Each family's own parameter, and the power of the spread that it is.
SPREADS = {"weibull": ("shape", -1), "loglogistic": ("shape", -1), "gamma": ("shape", -2)}
SPREADS |= dict.fromkeys(["normal", "lognormal", "student"], ("sigma", 1))
SPREADS["negbinomial"] = "size", -2
ALONE = {"exponential": ["lambda"], "poisson": ["lambda"], "negbinomial": ["mu", "size"]}
ALONE |= {"weibull": ["shape", "scale"], "loglogistic": ["shape", "scale"]}
ALONE |= {"gamma": ["shape", "rate"], "student": ["mu", "sigma", "nu"]}
ALONE |= dict.fromkeys(["normal", "lognormal"], ["mu", "sigma"])


@dataclass
class Model:
    """`table` has a row for each value, with `lower` and `upper` and any `floor` and `ceiling`.

    `censored` has each censored variable's bounds, on the scale where it is normal. That is the
    log scale, unless its name holds `plain`.
    """

    family: str | None  # None has no response
    table: pd.DataFrame
    priors: dict[str, str]
    censored: dict[str, tuple[np.ndarray, np.ndarray]]
    knots: np.ndarray | None = None

    @property
    def hidden(self):
        """The censored variables that are not measured in every row."""
        return [name for name, (lower, upper) in self.censored.items() if (lower < upper).any()]

    @property
    def window(self):
        unbounded = pd.DataFrame({"floor": -np.inf, "ceiling": np.inf}, self.table.index)
        return [self.table.get(name, column).to_numpy() for name, column in unbounded.items()]

    @property
    def bounds(self):
        return np.clip(self.table[["lower", "upper"]].to_numpy().T, *self.window)

    def coordinates(self, values):
        """All that `log_density` is a density of, but for the response: (point, coordinate)."""
        columns = [self._stated(name, values) for name in self.priors]
        columns += [cells for name, cells in values.items() if "_effect[" in name]
        for name, (low, high) in self.censored.items():
            columns += [values[name][:, low < high]] if name in values else []
        return np.hstack(columns)

    def log_density(self, values, y=None, present=None, high=None):
        """With `y`, of those values too, and of whether each is `present`, and `high`."""
        values = values | {n: ends[0][None] for n, ends in self.censored.items() if n not in values}
        terms = [_log_prior(text, self._stated(name, values)) for name, text in self.priors.items()]
        terms += [*self._effects(values), *self._censored_variables(values)]
        if self.family:
            terms.append(self._response(values, y, present, high))
        total = sum(term.sum(axis=1) for term in terms)
        return np.where(np.isnan(total), -np.inf, total)

    def _stated(self, name, values):
        if "high_ratio" in name and name != "high_ratio":
            gap = values["high_ratio"] if self.family in REAL else np.log(values["high_ratio"])
            own, power = SPREADS.get(self.family, ("high_ratio", np.inf))
            return gap / values[own] ** (1 / power)
        if found := re.fullmatch(r"1 / (sqrt\()?(\w+)\)?", name):
            return values[found[2]] ** (-0.5 if found[1] else -1)
        if found := re.fullmatch(r"\(1 \+ (?:partial )?(.*)\) / 2", name):
            return (1 + self._stated(found[1], values)) / 2
        if " at the " in name:
            limits = {name: _stand_in(name, *bounds) for name, bounds in self.censored.items()}
            vector = name.partition("[")[0] if "[" in name else "beta"
            return self._linear(vector, values | limits).mean(axis=1, keepdims=True)
        if found := re.fullmatch(r"(cor\w*)\[(.*), (.*)\]", name):
            # Given the variables before the first.
            terms = _pair_terms(found[1], values)
            chosen = [*terms[: terms.index(found[2]) + 1], found[3]]
            inverse = np.linalg.inv(_correlations(found[1], chosen, values))
            return (-inverse[:, -1, -2] / np.sqrt(inverse[:, -1, -1] * inverse[:, -2, -2]))[:, None]
        return values[name]

    def _column(self, label, values):
        if ":" in label:
            first, second = (self._column(part, values) for part in label.split(":"))
            return first * second
        if found := re.fullmatch(r"(\w+)\[(\w+)\]", label):
            return (self.table[found[1]] == found[2]).to_numpy(float)
        if found := re.fullmatch(r"log\((\w+)\)", label):
            return values[found[1]]
        if label in self.censored:
            return values[label] if "plain" in label else np.exp(values[label])
        return np.ones(len(self.table)) if label == "Intercept" else self.table[label].to_numpy()

    def _linear(self, vector, values, centred=False):
        total = np.zeros((1, len(self.table)))
        for name, coefficient in values.items():
            if name.startswith(f"{vector}["):
                column = self._column(name[len(vector) + 1 : -1], values)
                total = total + coefficient * (column - centred * column.mean())
        return total

    def _of_rows(self, term, grouping, values):
        if f"sd_{term}" not in values:
            return 0
        return np.hstack([values[f"{term}_effect[{level}]"] for level in self.table[grouping]])

    def _effects(self, values):
        for grouping in GROUPINGS:
            slopes = {"Intercept": grouping, "x": f"{grouping}_x", "v": f"{grouping}_v"}
            slopes |= {name: f"{name}_by_{grouping}" for name in self.censored}
            if terms := {slope: term for slope, term in slopes.items() if f"sd_{term}" in values}:
                effects = [
                    np.hstack([values[f"{t}_effect[{k}]"] for k in self.table[grouping].unique()])
                    for t in terms.values()
                ]
                sds = [values[f"sd_{term}"] for term in terms.values()]
                yield _log_normal(effects, sds, _correlations(f"cor_{grouping}", [*terms], values))

    def _censored_variables(self, values):
        residuals = []
        for name, (low, high) in self.censored.items():
            mean = values[f"mu_{name}"] + self._linear(f"beta_{name}", values, centred=True)
            mean = mean + sum(self._of_rows(f"{name}_by_{g}", g, values) for g in GROUPINGS)
            residuals.append(values[name] - mean)
            yield np.log(abs(values[name] - np.clip(values[name], low, high)) < 1e-9)
        if residuals:
            sds = [values[f"sigma_{name}"] for name in self.censored]
            yield _log_normal(residuals, sds, _correlations("cor", [*self.censored], values))

    def _law(self, values, high=False):
        family, law = self.family, (LAWS | FURTHER_LAWS).get(self.family)
        if any(name.startswith("beta[") for name in values):
            eta = self._linear("beta", values) + np.asarray(self.table.get("offset", 0))
        elif family == "flexible":
            eta = values["mu"]
        elif high:
            mean = law(*(values[name] for name in ALONE[family])).mean()
            eta = values.get("mu", np.log(values.get("scale", mean)))
        else:
            return law(*(values[name] for name in ALONE[family]))
        if high:
            eta = eta + (values["high_ratio"] if family in REAL else np.log(values["high_ratio"]))
        for g in GROUPINGS:
            for term, slope in [(g, "Intercept"), (f"{g}_x", "x"), (f"{g}_v", "v")]:
                eta = eta + self._of_rows(term, g, values) * self._column(slope, values)
        if family == "flexible":
            stretches = range(1, len(self.knots))
            ratios = (np.exp(self._linear(f"beta_baseline{k}", values, True)) for k in stretches)
            slopes = [values[f"baseline[{k}]"] * r for k, r in enumerate(ratios, start=1)]
            return FlexibleLaw(self.knots, slopes, eta)
        if family not in SPREADS:
            return law(np.exp(eta if family == "poisson" else -eta))
        name, power = SPREADS[family]
        own = values[name] * np.exp(power * self._linear("beta_spread", values, centred=True))
        own = own * values["high_spread"] ** power if high else own
        match family:
            case "weibull" | "loglogistic":
                return law(own, np.exp(eta))
            case "gamma":
                return law(own, own * np.exp(-eta))
            case "negbinomial":
                return law(np.exp(eta), own)
        return law(eta, own, values["nu"]) if family == "student" else law(eta, own)

    def _response(self, values, y, present, high):
        laws, step = [(1, self._law(values))], self.family in COUNTS
        if (share := values.get("high_share")) is not None:
            laws = [(1 - share, laws[0][1]), (share, self._law(values, high=True))]

        cure = values.get("cure_share", 0)
        if "beta_cure[Intercept]" in values:
            cure = stats.logistic.cdf(self._linear("beta_cure", values))
        laws = [(w * (1 - cure), law) for w, law in laws]

        def log_pdfs(y):
            return [np.log(w) + (law.logpmf if step else law.logpdf)(y) for w, law in laws]

        def log_mass(*ends):
            logs = np.logaddexp.reduce([np.log(w) + _log_mass(law, *ends) for w, law in laws])
            return np.logaddexp(logs, np.log(cure * np.isinf(ends[1])))

        (lower, upper), (floor, ceiling) = self.bounds, self.window
        window = log_mass(floor - step, ceiling)
        zero = values.get("zero_share", 0)
        if "beta_zero[Intercept]" in values:
            zero = stats.logistic.cdf(self._linear("beta_zero", values))
        if y is not None:
            seen = np.where(present, y, 0)
            inside = (lower <= seen) & (seen <= upper)
            # A true zero's own value is never seen.
            own = np.where(high, log_pdfs(y)[-1], log_pdfs(y)[0])
            return own - window + np.log(inside * np.where(present, 1 - zero, zero))
        logs = np.where(
            lower == upper, np.logaddexp.reduce(log_pdfs(upper)), log_mass(lower - step, upper)
        )
        logs = np.where((upper == 0) & (not step), -np.inf, logs)
        return np.logaddexp(logs + np.log1p(-zero), np.log(zero * (lower <= 0))) - window


def _log_prior(text, value):
    name, arguments, low, high = re.fullmatch(r"(\S+)\((.*?)\)(?: T\((.*), (.*)\))?", text).groups()
    inside = (float(low or "-inf") <= value) & (value <= float(high or "inf"))
    return PRIORS[name](*map(float, arguments.split(","))).logpdf(value) + np.log(inside)


def _log_mass(law, lower, upper):
    """From the nearer tail, where the digits are."""
    below, above = (law.logcdf(upper), law.logcdf(lower)), (law.logsf(lower), law.logsf(upper))
    whole, less = np.where(below[0] < above[0], below, above)
    return np.where(whole == -np.inf, whole, whole + np.log(-np.expm1(less - whole)))


def _stand_in(name, lower, upper):
    """The limit, or the middle of the interval as the data give it."""
    middle = (lower + upper) / 2 if "plain" in name else np.logaddexp(lower, upper) - np.log(2)
    return np.where(np.isinf(lower), upper, np.where(np.isinf(upper), lower, middle))


def _pair_terms(name, values):
    pairs = [key[len(name) + 1 : -1].split(", ") for key in values if key.startswith(f"{name}[")]
    return list(dict.fromkeys(term for pair in pairs for term in pair))


def _correlations(name, terms, values):
    matrix = np.tile(np.eye(len(terms)), (len(next(iter(values.values()))), 1, 1))
    for (a, first), (b, second) in combinations(enumerate(terms), 2):
        only = values.get(name, 0) if (a, b) == (0, 1) else 0
        matrix[:, a, b] = matrix[:, b, a] = np.ravel(values.get(f"{name}[{first}, {second}]", only))
    return matrix


def _log_normal(variables, sds, correlations):
    """Of variables that are each (point, row)."""
    scores = np.stack([each / sd for each, sd in zip(variables, sds, strict=True)], axis=1)
    squares = (scores * np.linalg.solve(correlations, scores)).sum(axis=1)
    return -(squares + np.log(np.linalg.det(correlations))[:, None]) / 2 - sum(map(np.log, sds))
