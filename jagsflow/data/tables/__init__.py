"""CSV, TSV and workbook files as people save them."""
