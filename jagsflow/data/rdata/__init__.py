"""Data and initial values in the formats of R and BUGS."""

from jagsflow.data.rdata.read import read_data

__all__ = ["read_data"]
