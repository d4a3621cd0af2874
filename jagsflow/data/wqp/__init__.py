"""Water Quality Portal exports."""

from jagsflow.data.wqp.read import account, read_wqp

__all__ = ["account", "read_wqp"]
