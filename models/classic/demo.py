"""The classic example: 10,000 simulated exponential values, 97% of them below the limit."""

from pathlib import Path

import jagsflow as jf

data = jf.read_table(Path(__file__).with_name("results.csv"))
priors = {"lambda": "dgamma(0.001, 0.001)"}

print("The model, as a JAGS user would write it:\n")
print(jf.build("x ~ 1", data, family="exponential", priors=priors))

fit = jf.fit("x ~ 1", data, family="exponential", priors=priors, burnin=1000, draws=10_000, seed=1)
print(fit)

mle = jf.mle("x ~ 1", data, family="exponential").summary().loc["lambda"]
mean, sd, low, high = fit.summary().loc["lambda", ["mean", "sd", "q2.5", "q97.5"]]
print(f"\n{'lambda, 95% interval':24}{'jagsflow':24}published")
for method, values, published in [
    ("maximum likelihood", mle[["lower", "estimate", "upper"]], "1.001, 1.032, 1.064"),
    ("mean +- 1.96 sd", [mean - 1.96 * sd, mean + 1.96 * sd], "1.002, 1.065"),
    ("posterior quantiles", [low, high], "1.002, 1.065"),
]:
    print(f"{method:24}{', '.join(f'{value:.4f}' for value in values):24}{published}")
