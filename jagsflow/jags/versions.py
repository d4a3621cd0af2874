"""The versions that a result depends on."""

import platform
from functools import cache
from importlib.metadata import version

from jagsflow.core.version import __version__
from jagsflow.jags.library import jags_version


@cache
def versions() -> dict[str, str]:
    """By name: those of jagsflow, Python, JAGS and the numerical libraries."""
    found = {"jagsflow": __version__, "Python": platform.python_version(), "JAGS": jags_version()}
    return found | {name: version(name) for name in ["pyjags", "ArviZ", "NumPy", "SciPy"]}
