"""The runner: JAGS, convergence and chains."""
