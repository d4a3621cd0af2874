# The textbook dinterval model in rjags: centred predictors, conjugate priors, default modules.
suppressMessages(library(rjags))
job <- jsonlite::read_json("job.json")
everything <- read.csv("data.csv")

textbook <- function(d) {
  x <- as.matrix(d[startsWith(names(d), "x")])
  left <- job$side == "left"
  y <- if (job$family == "lognormal") log(d$y) else d$y
  limit <- if (left) ifelse(d$censored, y, min(y) - 1) else y
  data <- list(N = nrow(d), y = ifelse(d$censored, NA, y), limit = limit)
  data$above <- if (left) 1 - d$censored else d$censored
  start <- if (job$family == "lognormal") y - 1 else if (left) y / 2 else y + 1

  eta <- "alpha"
  priors <- "alpha ~ dnorm(0, 0.001)"
  nodes <- "alpha"
  if (ncol(x)) {
    data <- c(data, list(X = scale(x, scale = FALSE), means = colMeans(x), P = ncol(x)))
    eta <- "alpha + inprod(X[i, ], beta)"
    priors <- c(priors, "for (k in 1:P) { beta[k] ~ dnorm(0, 0.001) }")
    priors <- c(priors, "intercept <- alpha - inprod(means, beta)")
    nodes <- c("intercept", "beta")
  }
  if (!is.null(d$g)) {
    data$g <- d$g
    eta <- paste(eta, "+ u[g[i]]")
    priors <- c(priors, "for (j in 1:max(g)) { u[j] ~ dnorm(0, tau_g) }", "tau_g ~ dgamma(0.1, 0.1)")
    nodes <- c(nodes, "tau_g", "u")
  }
  law <- switch(job$family,
    lognormal = sprintf("dnorm(%s, tau)", eta),
    weibull = sprintf("dweib(tau, exp(-tau * (%s)))", eta),
    gamma = sprintf("dgamma(tau, tau * exp(-(%s)))", eta),
    exponential = "dexp(tau)"
  )
  inits <- list(y = ifelse(d$censored, start, NA), tau = 1, alpha = mean(log(d$y)))
  model <- c(
    "model { for (i in 1:N) { above[i] ~ dinterval(y[i], limit[i])", paste("y[i] ~", law, "}"),
    "tau ~ dgamma(0.001, 0.001)", priors, "}"
  )
  nodes <- if (job$family == "exponential") "tau" else c(nodes, "tau")
  inits <- lapply(seq_len(job$chains), function(chain) {
    c(inits, .RNG.name = "base::Mersenne-Twister", .RNG.seed = 10 * job$seed + chain)
  })
  jags <- jags.model(textConnection(model), data, inits, job$chains, job$adapt, quiet = TRUE)
  update(jags, job$burnin, progress.bar = "none")
  samples <- coda.samples(jags, nodes, job$draws, progress.bar = "none")
  if (isTRUE(job$checked)) list(summary(samples), gelman.diag(samples))
  aperm(as.array(samples, drop = FALSE), c(1, 3, 2))
}

sites <- if (is.null(everything$site)) list(everything) else split(everything, everything$site)
time <- system.time(draws <- unlist(lapply(sites, textbook), use.names = FALSE))
writeBin(draws, "draws.bin")
result <- list(cpu = sum(time[1:2]), shape = c(-1, job$chains, job$draws))
jsonlite::write_json(result, "result.json", auto_unbox = TRUE, digits = NA)
