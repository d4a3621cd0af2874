# Correlated group effects, written by hand in rjags, on simulated data.
suppressMessages(library(rjags))
set.seed(1)
g <- rep(1:12, each = 6)
x <- round(rnorm(72), 2)
w <- round(rnorm(72), 2)
first <- rnorm(12)
second <- 0.8 * first + 0.6 * rnorm(12)
y <- exp(1 + 0.7 * first[g] + (0.3 + 0.5 * second[g]) * x + 0.3 * rnorm(12)[g] * w + rnorm(72, 0, 0.4))
d <- data.frame(y = round(pmax(y, 1.2), 3), nd = y < 1.2, x = x, w = w, g = g)

# The third correlation follows from the partial one, which has the uniform prior.
model <- "model {
  for (i in 1:N) {
    above[i] ~ dinterval(z[i], log(1.2))
    z[i] ~ dnorm(b[1] + b[2] * X[i, 2] + inprod(X[i, 1:K], u[g[i], ]), pow(sigma, -2))
  }
  for (j in 1:12) { u[j, 1:K] ~ dmnorm(zero[1:K], inverse(S[1:K, 1:K])) }
  for (k in 1:2) { b[k] ~ dnorm(0, 0.25) }
  for (k in 1:3) { s[k] ~ dlnorm(-1, 2); p[k] ~ dunif(-1, 1); S[k, k] <- s[k]^2 }
  sigma ~ dlnorm(0, 1)
  r <- c(p[1], p[2], p[1] * p[2] + p[3] * sqrt((1 - p[1]^2) * (1 - p[2]^2)))
  S[1, 2] <- r[1] * s[1] * s[2]; S[2, 1] <- S[1, 2]
  S[1, 3] <- r[2] * s[1] * s[3]; S[3, 1] <- S[1, 3]
  S[2, 3] <- r[3] * s[2] * s[3]; S[3, 2] <- S[2, 3]
}"

run <- function(K, side, nodes) {
  data <- list(N = 72, K = K, g = g, X = cbind(1, x, w), zero = rep(0, 3), above = 1 - d$nd)
  data$z <- ifelse(d$nd, NA, log(d$y))
  inits <- lapply(1:4, function(chain) list(.RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
  jags <- jags.model(textConnection(model), data, inits, 4, quiet = TRUE)
  update(jags, 2000, progress.bar = "none")
  draws <- coda.samples(jags, c("b", "sigma", "s", "r", "u"), 50000, progress.bar = "none")
  found <- summary(draws[, nodes])$statistics
  list(side = side, names = names(nodes), mean = found[, 1], sd = found[, 2], mcse = found[, 4])
}
shared <- c("beta[Intercept]" = "b[1]", "beta[x]" = "b[2]", sigma = "sigma", sd_g = "s[1]",
            sd_g_x = "s[2]", "g_x_effect[3]" = "u[3,2]")
three <- c(sd_g_w = "s[3]", "cor_g[Intercept, x]" = "r[1]", "cor_g[Intercept, w]" = "r[2]",
           "cor_g[x, w]" = "r[3]")
result <- list(
  versions = list(rjags = as.character(packageVersion("rjags")), JAGS = as.character(jags.version())),
  data = as.list(d),
  two = run(2, "x + (x | g)", c(shared, cor_g = "r[1]")),
  three = run(3, "x + (x + w | g)", c(shared, three))
)
jsonlite::write_json(result, "tests/reference/correlated.json", auto_unbox = TRUE, digits = 8)
