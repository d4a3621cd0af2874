"""The JAGS modules that a user's model runs with."""

import re
from collections.abc import Collection, Iterable

from jagsflow.bugs.samplers import OFF
from jagsflow.core.errors import ModelError, suggest
from jagsflow.jags.library import BASE_MODULES, factories, only_samplers_of
from jagsflow.own.text import tagged

# Through `rjags.load_module`. Fits load modules too, but leave their samplers off for others.
loaded_by_user = list(BASE_MODULES)


def chosen_modules(code: str, asked: str | Iterable[str] | None) -> tuple[str, ...]:
    """Those asked for, or else those of the model's `#modules#` tags and those already loaded.

    After them come the samplers that its `#factories#` tags switch off.
    """
    if asked is None:
        words = [word.strip("()").lower() for word in tagged(code, "module")]
        pairs = zip(words, [*words[1:], "on"], strict=False)
        off = {name for name, status in pairs if status == "off"}
        # runjags's own module does not come with JAGS, and dic has no samplers.
        skipped = {"on", "off", "runjags", "dic", *off}
        asked = [name for name in [*loaded_by_user, *words] if name not in skipped]
    names = list(asked) if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked]
    if not all(isinstance(name, str) for name in names):
        raise ModelError(f"modules must be a list of names, such as ['glm'], not {asked!r}.")
    modules = tuple(name for name in dict.fromkeys(names) if name not in BASE_MODULES)
    make_known(modules)
    return (*modules, *(name + OFF for name in _switched_off(code)))


def _switched_off(code: str) -> list[str]:
    """By tags such as `#factories# bugs::Conjugate sampler off`. The others are on already."""
    words = " ".join(tagged(code, "factor(?:y|ie)"))
    names = re.findall(r"([\w:-]+)[ (]+sampler[ ()]+(?:off|false)", words, re.IGNORECASE)
    make_known(names)
    for name in set(names).difference(known := factories("sampler")):
        raise ModelError(f"#factories#: JAGS has no sampler {name!r}. {suggest(name, known)}")
    return names


def make_known(modules: Collection[str]) -> None:
    """Load their distributions, functions and monitors, and leave their samplers as they were."""
    with only_samplers_of(modules or None):
        pass
