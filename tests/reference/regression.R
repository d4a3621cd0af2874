# Simulated regressions: survreg's fits, and hand-written grouped models in rjags.
suppressMessages({
  library(survival)
  library(rjags)
})

set.seed(2)
n <- 72
d <- data.frame(
  depth = round(runif(n, 20, 120), 1), dose = signif(rlnorm(n), 3), volume = sample(1:3, n, TRUE),
  zone = sample(c("east", "north", "west"), n, TRUE),
  date = as.character(as.Date("2010-01-01") + c(0, sample(3000, n - 1))),
  well = rep(1:8, each = n / 8), site = rep(1:4, each = n / 4), lab = sample(5, n, TRUE)
)
years <- as.numeric(as.Date(d$date) - as.Date("2010-01-01")) / 365.25
y <- signif(exp(
  2 - 0.01 * d$depth + 0.3 * log(d$dose) + 0.5 * (d$zone == "west") + 0.05 * years +
    rnorm(8, 0, 0.5)[d$well] + rnorm(5, 0, 0.4)[d$lab] + rnorm(n, 0, 0.6)
), 4)
limit <- sample(c(2, 3), n, TRUE)
binned <- seq_len(n) %% 6 == 0
d$lower <- ifelse(y < limit, NA, ifelse(y > 15, 15, ifelse(binned, floor(y), y)))
d$upper <- ifelse(y < limit, limit, ifelse(y > 15, NA, ifelse(binned, floor(y) + 1, y)))

sides <- c(
  "depth + zone" = "depth + zone", "depth * zone" = "depth * zone",
  "log(dose) + date + offset(log(volume))" = "log(dose) + years + offset(log(volume))"
)
fixed <- list()
for (family in c("lognormal", "normal", "exponential", "weibull", "loglogistic")) {
  for (side in names(sides)) {
    formula <- as.formula(paste('Surv(lower, upper, type = "interval2") ~', sides[[side]]))
    dist <- if (family == "normal") "gaussian" else family
    fit <- survreg(formula, d, dist = dist, rel.tolerance = 1e-13)
    fixed[[length(fixed) + 1]] <- list(
      family = family, side = side, beta = unname(coef(fit)), scale = fit$scale,
      se = unname(sqrt(diag(vcov(fit)))[seq_along(coef(fit))]), loglik = fit$loglik[2]
    )
  }
}

# R's own reading of awkward right sides. Aliased columns make only the likelihood comparable.
d$deep <- d$depth > 70
spellings <- c(
  "I(-dose^2)", "exp(-(dose - 1)^2/2)", "I(dose^2^0.5) + log(depth, 10)", "offset(-dose^2/50)",
  "depth + dose %in% zone", "(zone + deep) * dose - 1", "0 + (zone + deep)^2", "zone/deep",
  "zone:deep:factor(well %% 2)", "zone/dose", "zone:(deep + dose)", "deep:zone + zone", "0 + deep",
  "deep:dose", "depth * dose * zone - depth:dose", "I(depth > 50 & zone != 'east')",
  "poly(depth, 2, raw = TRUE) + scale(dose, scale = FALSE)", "bs(depth, df = 4) + poly(dose, 3)",
  "I(date > '2014-01-01') + I(1e-3 * depth * deep)", "relevel(factor(zone), ref = 'west')"
)
bs <- splines::bs
spellings <- sapply(spellings, simplify = FALSE, function(side) {
  formula <- as.formula(paste('Surv(lower, upper, type = "interval2") ~', side))
  fit <- survreg(formula, d, dist = "lognormal", rel.tolerance = 1e-13)
  list(beta = I(unname(coef(fit))), loglik = fit$loglik[2])
})

laws <- c(
  lognormal = "dlnorm(eta[i], pow(spread, -2))", exponential = "dexp(exp(-eta[i]))",
  weibull = "dweib(spread, exp(-spread * eta[i]))", gamma = "dgamma(spread, spread / exp(eta[i]))",
  loglogistic = "dlogis(eta[i], spread)"
)
grouped <- function(family, side, second, slope) {
  model <- sprintf("model {
    for (i in 1:N) {
      region[i] ~ dinterval(y[i], cuts[i, ])
      y[i] ~ %s
      eta[i] <- beta[1] + beta[2] * x[i] + u[well[i]] + v[second[i]] * slope[i]
    }
    for (j in 1:8) { u[j] ~ dnorm(0, pow(sd1, -2)) }
    for (j in 1:max(second)) { v[j] ~ dnorm(0, pow(sd2, -2)) }
    for (k in 1:2) { beta[k] ~ dnorm(0, 0.25) }
    spread ~ dlnorm(0, 1)
    sd1 ~ dlnorm(-1, 2)
    sd2 ~ dnorm(0, 4) T(0.05, )
  }", laws[[family]])
  exact <- !is.na(d$lower) & !is.na(d$upper) & d$lower == d$upper
  cuts <- cbind(ifelse(exact | is.na(d$lower), 1e-30, d$lower), ifelse(exact, NA, d$upper))
  cuts[is.na(cuts)] <- 1e30
  start <- ifelse(exact, NA, ifelse(is.na(d$upper), 16, d$upper - 0.5))
  scale <- if (family == "loglogistic") log else identity
  data <- list(
    N = n, region = rep(1, n), cuts = scale(cuts), y = scale(ifelse(exact, d$lower, NA)),
    x = log(d$dose), well = d$well, second = second, slope = slope
  )
  inits <- lapply(1:2, function(chain) {
    list(y = scale(start), beta = c(1.5, 0), .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain)
  })
  jags <- jags.model(textConnection(model), data, inits, n.chains = 2, quiet = TRUE)
  update(jags, 2000, progress.bar = "none")
  nodes <- c("beta", "spread", "sd1", "sd2", "u", "v")
  found <- summary(coda.samples(jags, nodes, 40000, progress.bar = "none"))$statistics
  kept <- c("beta[1]", "beta[2]", if (family != "exponential") "spread", "sd1", "sd2", "u[1]", "v[2]")
  found <- unname(found[kept, ])
  list(family = family, side = side, mean = found[, 1], sd = found[, 2], mcse = found[, 4])
}
ones <- rep(1, n)
groups <- list(
  crossed = grouped("lognormal", "log(dose) + (1 | well) + (1 | lab)", d$lab, ones),
  nested = grouped("weibull", "log(dose) + (1 | well) + (1 | site)", d$site, ones),
  slopes = grouped("lognormal", "log(dose) + (log(dose) | well)", d$well, log(d$dose)),
  gamma = grouped("gamma", "log(dose) + (1 | well) + (1 | site)", d$site, ones),
  loglogistic = grouped("loglogistic", "log(dose) + (log(dose) | well)", d$well, log(d$dose)),
  exponential = grouped("exponential", "log(dose) + (1 | well) + (1 | lab)", d$lab, ones)
)

versions <- lapply(c(survival = "survival", rjags = "rjags"), packageVersion)
versions <- c(R = R.version.string, JAGS = format(jags.version()), lapply(versions, format))
jsonlite::write_json(
  list(versions = versions, data = as.list(d), fixed = fixed, spellings = spellings, grouped = groups),
  "tests/reference/regression.json", auto_unbox = TRUE, digits = NA, na = "null", pretty = TRUE
)
