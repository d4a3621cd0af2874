"""One model, fitted to each group of a table."""

from jagsflow.batch.each import fit_each
from jagsflow.batch.fits import Fits

__all__ = ["Fits", "fit_each"]
