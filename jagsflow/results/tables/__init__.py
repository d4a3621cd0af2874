"""The figures that people report, each as a table."""
