"""The JAGS library, through pyjags."""
