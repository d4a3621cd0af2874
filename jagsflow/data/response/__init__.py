"""The left side of a formula, read from a table."""

from jagsflow.data.response.read import Response, as_table, read_response
from jagsflow.data.response.spelling import is_survival

__all__ = ["Response", "as_table", "is_survival", "read_response"]
