# Simulated series with nothing censored: mgcv's smooths, and nlme's AR(1) in continuous time.
suppressMessages({
  library(mgcv)
  library(nlme)
})

set.seed(5)
n <- 150
d <- data.frame(day = 3 * sort(sample(1000, n)), well = factor(sample(c("a", "b"), n, TRUE)))
curve <- ifelse(d$well == "a", sin(d$day / 450), (d$day / 1500 - 1)^2)
d$bent <- round(sin(d$day / 450) + rnorm(n, 0, 0.3), 4)
d$by_well <- round(curve + rnorm(n, 0, 0.2), 4)
d$seasonal <- round(cos(2 * pi * d$day / 365.25)^3 + rnorm(n, 0, 0.3), 4)
correlation <- 0.98^abs(outer(d$day, d$day, "-")) * outer(d$well, d$well, "==")
d$serial <- round(drop(d$day / 2000 + 0.5 * t(chol(correlation)) %*% rnorm(n)), 4)
d$phase <- d$day %% 365.25

smooth <- function(formula) {
  fit <- gam(formula, data = d, method = "REML", knots = list(phase = c(0, 365.25)))
  found <- predict(fit, se.fit = TRUE)
  list(fit = as.vector(found$fit), se = as.vector(found$se.fit))
}
serial <- gls(serial ~ day, d, corCAR1(0.9, form = ~ day | well), method = "ML")
out <- list(
  data = d,
  smooths = list(
    "bent ~ s(day)" = smooth(bent ~ s(day, bs = "cr")),
    "by_well ~ s(day, by = well)" = smooth(by_well ~ well + s(day, by = well, bs = "cr", id = 1)),
    "seasonal ~ s(day, k = 30, period = 365.25)" = smooth(seasonal ~ s(phase, bs = "cc", k = 30))
  ),
  serial = list(
    beta = unname(coef(serial)), sigma = serial$sigma, loglik = as.numeric(logLik(serial)),
    daily = unname(coef(serial$modelStruct$corStruct, unconstrained = FALSE))
  )
)
jsonlite::write_json(
  out, "tests/reference/trends.json", digits = 8, auto_unbox = TRUE, dataframe = "columns"
)
