import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from marks import slow

import jagsflow as jf
from jagsflow.bugs.program import Source
from jagsflow.sampling import runner
from jagsflow.sampling.settings import Settings

DATA = {"y": ["<1", "2", "3.5", "<2", "1.4", "7", "2.2", "4"]}


def mu(fit):
    return fit.idata.posterior["mu"].values


@pytest.mark.parametrize("form", ["dinterval", "marginal"])
def test_one_seed_gives_the_same_draws_on_any_number_of_cores(form):
    first, *others = (jf.fit("y ~ 1", DATA, form=form, seed=5, cores=n) for n in (1, 2, 3, 9))
    for other in others:
        np.testing.assert_equal(mu(other), mu(first))
    assert len(np.unique(mu(first)[:, -1])) == 4
    assert mu(jf.fit("y ~ 1", DATA, form=form, seed=6))[0, 0] != mu(first)[0, 0]


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
@pytest.mark.parametrize(
    "row",
    [
        "x[i] ~ dpois(i * exp(m))",
        "x[i] ~ dbin(ilogit(m), 3 * i)",
        "x[i] ~ dt(m, 1, i)",
        "x[i] ~ dexp(1)  k[i] ~ dpois(x[i])",  # conjugate, by gamma numbers
        "x[i] ~ dbeta(i + 1, 2 + exp(m))",
        "x[i] ~ dgamma(i, exp(m))  above[i] ~ dinterval(x[i], 0.5)",
    ],
)
def test_chains_in_threads_leave_each_others_random_numbers_alone(row):
    model = f"model {{ m ~ dnorm(0, 4)  for (i in 1:40) {{ {row} }} }}"
    data = {"k": np.arange(40), "above": np.ones(40)}
    options = {"monitor": "x", "form": "written", "draws": 1500, "seed": 1, "check": False}
    alone, together = (jf.sample(model, data, cores=n, **options) for n in (1, 4))
    np.testing.assert_equal(together.run.posterior["x"].values, alone.run.posterior["x"].values)


@pytest.mark.parametrize("form", ["dinterval", "marginal"])
def test_the_recorded_settings_repeat_an_unseeded_run(form):
    fit = jf.fit("y ~ 1", DATA, form=form, thin=2)
    np.testing.assert_equal(mu(jf.fit("y ~ 1", DATA, form=form, **vars(fit.run.settings))), mu(fit))


def test_sampling_goes_on_until_converged():
    fit = jf.fit("y ~ 1", DATA, form="dinterval", seed=1)
    summary = fit.summary()
    assert mu(fit).shape[1] > 400
    assert summary["r_hat"].max() <= 1.01
    assert summary[["ess_bulk", "ess_tail"]].min(axis=None) >= 1000


def test_thinning_keeps_every_nth_draw():
    every = jf.fit("y ~ 1", DATA, seed=1, draws=3000)
    np.testing.assert_equal(
        mu(jf.fit("y ~ 1", DATA, seed=1, draws=1000, thin=3)), mu(every)[:, ::3]
    )


@pytest.mark.parametrize("options", [{"draws": 50}, {"draws": 1}, {"max_iterations": 60}])
def test_too_short_a_run_says_so_every_time(options):
    for _ in range(2):
        with pytest.warns(jf.ConvergenceWarning, match="NOT CONVERGED.*mu"):
            fit = jf.fit("y ~ 1", DATA, seed=1, **options)
    assert not fit.converged
    assert "NOT CONVERGED" in repr(fit)
    assert mu(fit).shape == (4, *options.values())


def test_chains_that_never_meet_stop_at_the_limit():
    model = "model { y ~ dnorm(x * x, 100)\n x ~ dnorm(0, 1e-4) }"
    inits = [{"x": 100}, {"x": -100}]
    options = {"chains": 2, "seed": 1, "burnin": 0, "max_iterations": 9000}
    with pytest.warns(jf.ConvergenceWarning, match="R-hat up to 1.[5-9]"):
        fit = jf.sample(model, {"y": 1e4}, inits, form="written", **options)
    assert fit.run.settings.burnin + fit.run.settings.draws == 9000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"draws": 0}, "at least 1"),
        ({"thin": 1.5}, "whole number"),
        ({"seed": -1}, "at least 0"),
        ({"chains": "4"}, "whole number"),
        ({"chains": 10**6}, "limit is 256"),
        ({"brunin": 5}, "Did you mean 'burnin'"),
        ({"draws": 1e9}, "64 GB"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(jf.ModelError, match=words):
        jf.fit("y ~ 1", DATA, **options)


def test_progress_is_shown_only_on_a_terminal_or_when_asked(capfd):
    jf.fit("y ~ 1", DATA, seed=1)
    assert tuple(capfd.readouterr()) == ("", "")
    jf.fit("y ~ 1", DATA, seed=1, progress=True)
    out, err = capfd.readouterr()
    assert out == ""
    assert "it/s" in err


@pytest.mark.parametrize("cores", [slow(1), 2])
def test_ctrl_c_ends_an_endless_run(cores):
    script = (
        "import signal, jagsflow as jf; signal.signal(signal.SIGINT, signal.default_int_handler);"
        f"jf.fit('y ~ 1', {DATA}, burnin=10**9, cores={cores}, progress=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as child:
        try:
            seen = b""
            while b"Burning in" not in seen and child.poll() is None:
                seen += child.stderr.read1()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_a_fit_loads_none_of_the_slow_libraries():
    script = (
        f"import sys, jagsflow as jf; print(jf.fit('y ~ 1', {DATA}, seed=1), file=sys.stderr);"
        "print(*sys.modules.keys() & {'arviz', 'xarray', 'matplotlib', 'scipy.stats', 'formulaic'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def sticking(good, offers, first_stay):
    """A program whose first draws each repeat so often, and whose chains then stop moving."""

    class Sticky(Source):
        nodes, size, poor_efficiency, draws = good.monitor, 2, 0.1, 0

        def collect(self, traces):
            stay, length = 1000 if self.draws else first_stay, traces["mu"].shape[1]
            self.draws += length
            held = {k: v[:, np.arange(length) // stay * stay] for k, v in traces.items()}
            return good.source.collect(held)

        def retuned(self, pilot):
            return offers.pop()

    return replace(good, source=Sticky())


@pytest.mark.parametrize("sticky", [1, 2])
def test_each_program_whose_chains_stick_after_the_pilot_is_tuned_again(sticky):
    offers = [good := jf.build("y ~ 1", DATA, form="marginal")]
    offers += [sticking(good, offers, 2) for _ in range(sticky)]  # a little short of converged
    fit = jf.sample(offers.pop(), seed=1)
    assert fit.converged
    assert fit.program is good


def test_chains_that_stick_on_the_way_to_many_draws_are_soon_replaced():
    good = jf.build("y ~ 1", DATA, form="marginal")
    first = sticking(good, [good], 1)
    program, found = runner.run(first, Settings(1), lambda _: 10_000)
    assert program is good and not found.failure and found.length > 9000
    assert first.source.draws <= 1600


def test_a_run_that_stuck_in_its_further_draws_is_tuned_again():
    good = jf.build("y ~ 1", DATA, form="marginal")
    first, found = runner.run(sticking(good, [good], 1), Settings(1))
    stuck = runner.resume(first, found, 2000)
    assert stuck.failure and not found.failure
    program, again = runner.converge(first, stuck, Settings(1))
    assert program is good and not again.failure and again.length > 0.9 * stuck.length
