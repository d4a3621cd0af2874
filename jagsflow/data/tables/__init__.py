"""CSV, TSV and workbook files as people save them."""

from jagsflow.data.tables.read import read_table

__all__ = ["read_table"]
