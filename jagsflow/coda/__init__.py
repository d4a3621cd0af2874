"""The chains, summaries and diagnostics of R's coda package."""
