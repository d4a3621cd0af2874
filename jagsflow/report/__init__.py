"""The answer in words, plots and pages."""
