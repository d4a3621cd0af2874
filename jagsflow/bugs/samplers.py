"""JAGS's own samplers that would give a model the wrong posterior."""

import re


def unsound_samplers(code: str) -> list[str]:
    """The factories to switch off. The binomial slice sampler ignores its children's `T(,)`."""
    relations = re.sub(r"#.*", "", code).split("~")
    truncated = (
        re.match(r"\s*dbin", each) and re.search(r"\)\s*T\s*\(", each) for each in relations
    )
    return ["bugs::BinomSlice"] if any(truncated) else []
