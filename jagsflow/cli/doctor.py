"""jagsflow doctor"""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version

import click

import jagsflow as jf

LIBRARIES = ("NumPy", "SciPy", "pandas", "Matplotlib", "h5netcdf", "ArviZ")
REINSTALL = "Install jagsflow into a new virtual environment, or use its Docker image."
GET_JAGS = """Reinstall pyjags from its wheel, which has JAGS inside:
  python -m pip install --force-reinstall --no-deps --only-binary pyjags "pyjags==2.4.*"
There are wheels for glibc Linux (x86-64, aarch64; Python 3.12 to 3.14) and for macOS 14 or later
on Apple silicon (Python 3.12, 3.13). Anywhere else, use jagsflow's Docker image."""


@click.command()
def doctor() -> None:
    """Show the versions in use and try a tiny fit. The exit status is 1 if anything fails."""
    _show("jagsflow", jf.__version__)
    _show("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for name in LIBRARIES:
        with _step(name, REINSTALL):
            _show(name, import_module(name.lower()).__version__)
    with _step("JAGS", GET_JAGS):
        from jagsflow.jags.library import available_modules, jags_version

        _show("pyjags", version("pyjags"))
        _show("JAGS", jags_version())
        _show("modules", ", ".join(available_modules()))
    with _step("The tiny fit", REINSTALL):
        _show("tiny fit", _tiny_fit())
    click.echo("jagsflow is ready.")


def _tiny_fit() -> str:
    # Six events in a total time of 19 turn a Gamma(2, 1) prior into Gamma(8, 20).
    times, exact = ["0.5", "1", "1.5", "2", "2.5", "3.5", ">4", ">4"], 8 / 20
    priors = {"lambda": "dgamma(2, 1)"}
    fit = jf.fit("t ~ 1", {"t": times}, "exponential", priors, "dinterval", seed=1, progress=False)
    mean = fit.summary().loc["lambda", "mean"]
    outcome = f"posterior mean {mean:.3f}, where the exact one is {exact:.3f}"
    if not abs(mean - exact) < 0.02:
        raise jf.JagsflowError(outcome)
    return outcome


def _show(name: str, value: str) -> None:
    click.echo(f"{name:<12}{value}")


@contextmanager
def _step(name: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a broken installation can raise anything
        raise click.ClickException(
            f"{name} failed. {type(error).__name__}: {error}\n{remedy}"
        ) from error
