"""spread="auto". All data are simulated. benchmarks/spreads.py measures the coverage."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import jagsflow as jf
from jagsflow.laplace import spreads
from jagsflow.laplace.modes import find_modes


def levels(sizes, sds, names="abcdefgh"):
    """Lognormal levels whose logs have exactly these sds."""
    scores = [stats.zscore(stats.norm.ppf((np.arange(n) + 0.5) / n), ddof=1) for n in sizes]
    y = np.exp(np.hstack([sd * each for sd, each in zip(sds, scores, strict=True)]))
    return pd.DataFrame({"y": y, "f": np.repeat(list(names)[: len(sizes)], sizes)})


def own_spreads(formula, table, **options):
    design = jf.build(formula, table, **options).spec.layout.designs.get("spread")
    return design.terms[1:] if design else []


def test_the_bayes_factor_is_that_of_two_normal_samples():
    spec = jf.build("y ~ f", levels([30, 8], [0.5, 0.9]), spread="~ 1").spec
    sums = spreads._as_normal_sample(spec, find_modes(spec).each[0])
    own, rest = (each.sum(axis=1, keepdims=True) for each in (sums[:, 30:], sums[:, :30]))
    assert [own[0, 0], rest[0, 0]] == pytest.approx([7, 29], rel=0.02)

    def likelihood(u):  # of the ratio of the sample variances
        return stats.f(7, 29, scale=np.exp(2 * u)).pdf((0.9 / 0.5) ** 2)

    prior = stats.rayleigh(scale=np.log(2))
    factor = integrate.quad(lambda u: likelihood(u) * prior.pdf(u), 0, 5)[0] / likelihood(0)
    # The quarter of a row that is added to each side costs a few percent.
    assert np.exp(spreads._evidence(own, rest)[1][0]) == pytest.approx(factor, rel=0.1)


def test_a_small_level_gets_most_of_its_classical_limit_on_a_hint():
    fit = jf.fit("y ~ f", levels([20, 20, 6], [0.5, 0.5, 0.8]), seed=1)
    assert any("spread may differ with f = c," in note for note in fit.notes)
    limits = np.log(fit.estimates().ucl.xs("p95", level=1))
    classical = 0.8 * stats.nct.ppf(0.95, 5, stats.norm.ppf(0.95) * 6**0.5) / 6**0.5
    assert 0.85 * classical < limits["f = c"] < 1.1 * classical
    assert limits["f = a"] < 1.25  # 1.19 with its own spread, and 1.18 with the shared one


def test_the_prior_widens_with_the_evidence_and_equal_spreads_need_none():
    def width(sd):
        prior = jf.build("y ~ f", levels([20, 20, 6], [0.5, 0.5, sd])).spec.priors
        return prior["beta_spread[f[c]]"].arguments[1] ** -0.5 if len(prior) > 4 else 0

    widths = [width(sd) for sd in (0.3, 0.5, 0.68, 0.74, 2)]
    assert widths[:2] == [0, 0] and 0 < widths[2] < widths[3] < widths[4] == 1


@pytest.mark.parametrize(
    ("sizes", "sds", "expected"),
    [
        ([6] * 8, [0.5] * 7 + [1.3], ["f[h]"]),
        ([40] * 4, [1.5, 0.5, 0.1, 0.5], ["f[a]", "f[c]"]),
        ([40, 40], [1.5, 0.5], ["f[b]"]),
        ([500] * 3, [0.5, 0.5, 0.54], []),
    ],
)
def test_only_the_levels_that_differ_are_set_apart(sizes, sds, expected):
    assert own_spreads("y ~ f", levels(sizes, sds)) == expected


def test_levels_that_show_nothing_share_the_spread():
    table = levels([20, 20], [0.5, 0.5]).astype(str)
    more = pd.DataFrame({"y": ["3", "<1", "<1", "<1"], "f": [*"cddd"]})
    assert not own_spreads("y ~ f", pd.concat([table, more]))


def test_a_number_with_two_values_is_still_a_number_in_new_rows():
    fit = jf.fit("y ~ f", levels([20, 10], [0.5, 0.8], [5.0, 10.0]), seed=1)
    low, between, high = fit.estimates(at={"f": [5, 7, 10]}).estimate.xs("gsd", level=1)
    assert low == pytest.approx(between) and high > 1.2 * low


def test_your_own_prior_on_the_spread_is_kept_for_all_but_a_clear_difference():
    priors = {"sigma": "dlnorm(-0.7, 4)"}
    assert not own_spreads("y ~ f", levels([20, 20, 6], [0.5, 0.5, 0.8]), priors=priors)
    assert own_spreads("y ~ f", levels([20, 20, 6], [0.5, 0.5, 2]), priors=priors) == ["f[c]"]


def test_weights_count_as_copies():
    table = levels([10, 10, 4], [0.5, 0.5, 0.8]).assign(n=2)
    weighted = jf.build("y ~ f", table, weights="n").spec
    copied = jf.build("y ~ f", pd.concat([table, table])).spec
    assert weighted.priors == copied.priors
    assert weighted.repeated().layout.designs["spread"].terms == ["Intercept", "f[c]"]


@pytest.mark.parametrize("left_side", ["Surv(y, status)", "censored(y, right=status == 0)"])
def test_times_keep_one_shape_unless_it_clearly_differs(left_side):
    def apart(shapes, seed):
        rng, arm = np.random.default_rng(seed), np.repeat([0, 1, 2], 40)
        times, ends = rng.weibull(np.take(shapes, arm)), rng.uniform(0, 3, len(arm))
        table = {"y": np.minimum(times, ends), "status": 1 * (times < ends), "arm": arm}
        return bool(own_spreads(f"{left_side} ~ factor(arm)", table, family="weibull"))

    assert sum(apart([1.5] * 3, seed) for seed in range(30)) <= 1
    assert apart([1, 1, 4], 0)


@pytest.mark.parametrize(
    "names", [["a", "b", 'it\'s "c" + `d`'], [3, 20, 100], pd.date_range("2020", periods=3)]
)
def test_a_saved_fit_keeps_its_levels_whatever_they_are_called(names, tmp_path):
    table = levels([20, 20, 6], [0.5, 0.5, 0.8], names).rename(columns={"f": "my f"})
    fit, at = jf.fit("y ~ factor(`my f`)", table, seed=1), {"my f": names[2:]}
    fit.save(tmp_path / "fit.nc")
    expected = fit.estimates(at=at)
    assert expected.estimate.xs("gsd", level=1).item() > np.exp(0.7)
    for again in (jf.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        pd.testing.assert_frame_equal(again.estimates(at=at), expected)


@pytest.mark.parametrize("family", ["weibull", "loglogistic"])
def test_groups_and_a_barely_measured_level_follow_their_own_spreads(family):
    """A map that follows only the average of the two spreads leaves a curved ridge."""
    rng, g = np.random.default_rng(0), np.arange(160) % 80
    is_high = rng.permutation(g % 2)
    y = np.exp(2 * is_high + rng.normal(0, 0.2, 80)[g] + 0.35 * np.log(rng.exponential(1, 160)))
    limit = np.quantile(y, 0.49)
    table = {"y": np.maximum(y, limit), "nd": y < limit, "g": g, "f": np.array([*"ab"])[is_high]}
    options = {"family": family, "spread": "~ f", "max_iterations": 10_000, "seed": 1}
    assert jf.fit("censored(y, left=nd) ~ f + (1 | g)", table, **options).converged
