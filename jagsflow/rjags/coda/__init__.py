"""coda's chains, summaries and diagnostics."""

from jagsflow.rjags.coda.mcmc import from_posterior

__all__ = ["from_posterior"]
