"""The left side of a formula, read from a table."""

from jagsflow.data.response.read import Response, as_table, raise_doubts, read_response

__all__ = ["Response", "as_table", "raise_doubts", "read_response"]
