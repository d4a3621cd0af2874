"""A model written again for speed: censored values integrated out, and equal rows pooled."""
