"""What a fit gives back: tables, checks, plots and files."""
