"""One HTML page that stands alone, and the files that go beside it."""
