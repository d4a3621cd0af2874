# R2jags's output for a short run on made-up data, with the draws that it came from.
# The nodes are signed, positive, between 0 and 1, discrete, constant, slow to mix, and a matrix.
suppressMessages(library(R2jags))
library(jsonlite)
set.seed(3)

model <- "model {
  for (i in 1:5) { y[i] ~ dnorm(mu, tau) }
  mu <- a + b  a ~ dnorm(0, 0.01)  b ~ dnorm(0, 0.01)  tau ~ dgamma(0.01, 0.01)
  s2 <- 1 / tau  p ~ dbeta(0.5, 2)  z ~ dbern(p)  k <- 3 + 0 * mu
  for (i in 1:2) { for (j in 1:3) { m[i, j] ~ dnorm(2 * i - j - 1, 4) } }
}"
saved <- c("a", "k", "m", "mu", "p", "s2", "z")
out <- jags(list(y = c(1, 2, 0.3, 4, 2.2)), NULL, saved, textConnection(model), n.iter = 200,
            n.thin = 2, jags.module = "dic", quiet = TRUE, progress.bar = "none")$BUGSoutput
# The quantiles that it prints. Those that it stores are interpolated on the log of a positive node.
out$summary[, 3:7] <- t(apply(out$sims.matrix, 2, quantile, c(0.025, 0.25, 0.5, 0.75, 0.975)))
table_of <- function(x) list(index = rownames(x), columns = colnames(x), data = unname(x))
write_json(list(
  version = format(packageVersion("R2jags")), model = model, saved = saved,
  sims_array = unname(out$sims.array), summary = table_of(out$summary), n_sims = out$n.sims,
  mean = out$mean, sd = out$sd, pV = out$pV, DIC = out$DIC
), "tests/reference/r2jags.json", auto_unbox = TRUE, digits = I(10))
