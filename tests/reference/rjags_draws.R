# Seeded rjags runs on simulated data, with every draw kept to the last bit.
suppressMessages(library(rjags))
library(jsonlite)
set.seed(1)

exact <- function(x) {
  text <- ifelse(is.na(x), "null", sprintf("%.17g", x))
  structure(paste0("[", paste(text, collapse = ","), "]"), class = "json")
}
array_of <- function(x) list(dim = I(if (is.null(dim(x))) length(x) else unname(dim(x))),
                             by_column = exact(x))
seeded <- function(name, seed, ...) list(.RNG.name = paste0("base::", name), .RNG.seed = seed, ...)
two_chains <- list(seeded("Mersenne-Twister", 11), seeded("Wichmann-Hill", 12))

case <- function(code, data, monitor, inits = two_chains, n.adapt = 200, burn.in = 50,
                 n.iter = 8, thin = 1, modules = character(), extra = function(model) NULL) {
  for (module in modules) load.module(module, quiet = TRUE)
  incomplete <- FALSE
  model <- withCallingHandlers(
    jags.model(textConnection(code), data, inits, length(inits), n.adapt, quiet = TRUE),
    warning = function(w) {
      incomplete <<- conditionMessage(w) == "Adaptation incomplete"
      invokeRestart("muffleWarning")
    })
  update(model, burn.in)
  draws <- coda.samples(model, monitor, n.iter, thin)
  result <- list(
    code = code, data = data, inits = inits, monitor = I(monitor), n_adapt = n.adapt,
    burn_in = burn.in, n_iter = n.iter, thin = thin, modules = I(modules), incomplete = incomplete,
    samplers = I(names(list.samplers(model))), variables = I(variable.names(model)),
    varnames = I(varnames(draws)), mcpar = mcpar(draws[[1]]), iter = model$iter(),
    draws = exact(t(as.matrix(draws))), extra = extra(model))
  for (module in modules) unload.module(module, quiet = TRUE)
  result
}

N <- 12
x <- round(rnorm(N), 2)
y <- round(1 + 0.5 * x + rnorm(N), 2)
hit <- rbinom(N, 1, plogis(x))
time <- round(rweibull(N, 1.5, 2), 2)
regression <- "model {
  for (i in 1:N) { y[i] ~ dnorm(b[1] + b[2] * x[i] + b[3] * x[i]^2, tau) }
  for (j in 1:3) { b[j] ~ dnorm(0, 0.01) }
  tau ~ dgamma(0.1, 0.1)
}"
robust <- "model {
  for (i in 1:N) { y[i] ~ dt(mu.y, pow(Sigma, -2), 4) }
  mu.y ~ dnorm(0, 0.01)
  Sigma ~ dunif(0, 10)
}"
logistic <- "model {
  for (i in 1:N) { hit[i] ~ dbern(ilogit(b[1] + b[2] * x[i])) }
  for (j in 1:2) { b[j] ~ dnorm(0, 0.1) }
}"
metropolis <- "model {
  for (i in 1:N) { hit[i] ~ dbern(ilogit(b[1] + b[2] * x[i])) }
  b[1:2] ~ dmnorm(zero, P)
}"
matrices <- "model {
  for (i in 1:2) { for (j in 1:3) {
    Y[i, j] ~ dnorm(B[i, j], 1)
    B[i, j] ~ dnorm(0, 0.1)
  } }
  for (i in 2:3) { step.size[i] <- B[1, i] - B[1, i - 1] }
  one[1] <- sum(B)
}"
Y <- matrix(c(1, 2, NA, 4, 5, 6), 2)
line <- list(N = N, x = x, y = y)
binary <- list(N = N, x = x, hit = hit)
block <- c(binary, list(zero = c(0, 0), P = diag(2) / 10))

cases <- list(
  conjugate = case(regression, line, c("tau", "b")),
  subsets = case(regression, line, c("tau", "b[2:3]", "b[1]")),
  thinned = case(robust, list(N = N, y = y), c("mu.y", "Sigma"), n.iter = 43, thin = 5),
  slice = case(robust, list(N = N, y = y), c("mu.y", "Sigma"), n.adapt = 1000, inits = list(
    seeded("Marsaglia-Multicarry", 1, mu.y = -3, Sigma = 1), seeded("Super-Duper", 2, mu.y = 3),
    seeded("Super-Duper", 4e9)), extra = function(model) lapply(coef(model, 2), exact)),
  no_adaptation = case(robust, list(N = N, y = y), "mu.y", n.adapt = 0),
  short_adaptation = case(robust, list(N = N, y = y), "mu.y", n.adapt = 3),
  metropolis = case(metropolis, block, "b", n.adapt = 2000, n.iter = 40, thin = 5),
  logistic = case(logistic, binary, "b"),
  glm_linear = case(regression, line, c("b", "tau"), modules = "glm"),
  glm_logistic = case(logistic, binary, "b", modules = "glm"),
  left_censored = case("model {
    for (i in 1:N) {
      above[i] ~ dinterval(y[i], limit)
      y[i] ~ dnorm(mu, tau)
    }
    mu ~ dnorm(0, 0.01)
    tau ~ dgamma(0.1, 0.1)
  }", list(N = N, above = y > 0.6, limit = 0.6, y = ifelse(y > 0.6, y, NA)), c("mu", "tau", "y[1:3]")),
  right_censored = case("model {
    for (i in 1:N) {
      alive[i] ~ dinterval(t[i], last[i])
      t[i] ~ dweib(shape, rate)
    }
    shape ~ dexp(1)
    rate ~ dgamma(1, 1)
  }", list(N = N, alive = time > 2, last = pmin(time, 2), t = ifelse(time > 2, NA, time)),
  c("shape", "rate"), inits = lapply(1:2, function(chain)
    seeded("Mersenne-Twister", chain, t = ifelse(time > 2, 2 + chain, NA)))),
  matrices = case(matrices, list(Y = Y), c("one", "step.size", "B", "Y[1,2]", "B[2,2:3]"),
    n.iter = 3, extra = function(model) list(
      trace = lapply(jags.samples(model, c("one", "B", "B[2,2:3]", "B[1,1]"), 4, 2), array_of),
      kinds = lapply(jags.samples(model, c("B", "one"), 10, type = c("mean", "variance")),
                     lapply, array_of))),
  wishart = case("model {
    for (i in 1:N) { Z[i, 1:2] ~ dmnorm(zero, Omega) }
    Omega ~ dwish(P, 3)
  }", list(N = N, Z = unname(cbind(x, y)), zero = c(0, 0), P = diag(2)), "Omega", n.iter = 4),
  mixture = case("model {
    for (i in 1:N) {
      y[i] ~ dnorm(centre[group[i]], 1)
      group[i] ~ dcat(p)
    }
    p ~ ddirch(c(1, 1))
    centre <- c(0, 2)
    new ~ dnorm(inprod(p, centre), 1)
  }", list(N = N, y = y), c("p", "new", "group[1]")),
  lecuyer = case(regression, line, "tau", modules = "lecuyer",
    inits = list(list(.RNG.name = "lecuyer::RngStream", .RNG.seed = 5))),
  deviance = case(regression, line, c("deviance", "tau"), modules = "dic", extra = function(model) {
    pD <- dic.samples(model, 103, 5)
    popt <- dic.samples(model, 100, type = "popt")
    again <- dic.samples(model, 100)
    list(pD = lapply(pD[1:2], exact), popt = lapply(popt[1:2], exact), difference = exact(pD - again),
         printed = capture.output(pD, pD - again), iter = model$iter())
  })
)

versions <- list(R = R.version.string, JAGS = format(jags.version()),
                 rjags = format(packageVersion("rjags")), coda = format(packageVersion("coda")))
lines <- mapply(function(name, value) sprintf('"%s": %s', name, toJSON(
  value, auto_unbox = TRUE, na = "null", null = "null", digits = NA, json_verbatim = TRUE
)), c("versions", names(cases)), c(list(versions), cases))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "tests/reference/rjags_draws.json")
