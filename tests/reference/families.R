# Simulated data from every family with every kind of censoring, and their MLEs from survreg or,
# for the gamma, fitdistcens.
suppressMessages({
  library(survival)
  library(fitdistrplus)
})

set.seed(1)
simulate <- list(
  lognormal = function(n) rlnorm(n, 1, 0.8),
  normal = function(n) rnorm(n, 1, 2),
  exponential = function(n) rexp(n, 0.3),
  weibull = function(n) rweibull(n, 1.6, 4),
  loglogistic = function(n) exp(rlogis(n, 1, 0.4)),
  gamma = function(n) rgamma(n, 2.5, 0.7)
)

censor <- function(y, kinds) {
  kind <- rep_len(kinds, length(y))
  cuts <- signif(quantile(y, c(0.2, 0.4, 0.6, 0.8), names = FALSE), 3)
  low <- sample(cuts[1:2], length(y), TRUE)
  high <- sample(cuts[3:4], length(y), TRUE)
  lower <- upper <- signif(y, 4)
  rows <- kind == "left" & y < low
  lower[rows] <- NA
  upper[rows] <- low[rows]
  rows <- kind == "right" & y > high
  lower[rows] <- high[rows]
  upper[rows] <- NA
  rows <- kind == "interval" & y > low & y < high
  lower[rows] <- low[rows]
  upper[rows] <- high[rows]
  data.frame(left = lower, right = upper)
}

maximise <- function(d, family) {
  if (family == "gamma") {
    fit <- fitdistcens(d, "gamma", control = list(reltol = 1e-15, ndeps = c(1e-4, 1e-4)))
    return(list(estimate = as.list(fit$estimate), se = as.list(fit$sd), loglik = fit$loglik))
  }
  dist <- if (family == "normal") "gaussian" else family
  fit <- survreg(Surv(left, right, type = "interval2") ~ 1, d, dist = dist, rel.tolerance = 1e-13)
  eta <- unname(coef(fit))
  se <- unname(sqrt(diag(vcov(fit))))
  estimate <- switch(family,
    exponential = c(lambda = exp(-eta)),
    normal = , lognormal = c(mu = eta, sigma = fit$scale),
    c(scale = exp(eta), shape = 1 / fit$scale)
  )
  se <- setNames(se * ifelse(names(estimate) == "mu", 1, estimate), names(estimate))
  list(estimate = as.list(estimate), se = as.list(se), loglik = fit$loglik[1])
}

kinds <- list(left = "left", right = "right", interval = "interval")
kinds$mixed <- unlist(kinds)
cases <- list()
for (family in names(simulate)) {
  for (kind in names(kinds)) {
    d <- censor(simulate[[family]](30), kinds[[kind]])
    cases[[paste(family, kind)]] <- c(list(lower = d$left, upper = d$right), maximise(d, family))
  }
}

versions <- lapply(c(survival = "survival", fitdistrplus = "fitdistrplus"), packageVersion)
jsonlite::write_json(
  list(versions = c(R = R.version.string, lapply(versions, format)), cases = cases),
  "tests/reference/families.json", auto_unbox = TRUE, digits = NA, na = "null", pretty = TRUE
)
