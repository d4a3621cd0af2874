"""A batch as tables, as text and as a page."""
