# The classic left-censored exponential example: its simulated data, its MLE, and the textbook
# recipe in rjags at full size and on the first 600 rows.
suppressMessages({
  library(rjags)
  library(survival)
})

set.seed(35202)
x <- rexp(10000, rate = 1.05)
limit <- log(29)
text <- ifelse(x < limit, sprintf("<%.16g", limit), sprintf("%.17g", x))
writeLines(c("x", text), "models/classic/results.csv")

fit <- survreg(Surv(pmax(x, limit), x >= limit, type = "left") ~ 1, dist = "exponential")
rate <- exp(-unname(coef(fit)))

textbook <- function(x) {
  model <- "model {
    for (i in 1:N) {
      isAboveLOD[i] ~ dinterval(x[i], LOD[i])
      x[i] ~ dexp(lambda)
    }
    lambda ~ dgamma(0.001, 0.001)
  }"
  above <- x >= limit
  data <- list(N = length(x), x = ifelse(above, x, NA), isAboveLOD = above + 0, LOD = x * 0 + limit)
  inits <- list(
    x = ifelse(above, NA, limit / 2), lambda = 1, .RNG.name = "base::Mersenne-Twister", .RNG.seed = 1
  )
  jags <- jags.model(textConnection(model), data, inits, quiet = TRUE)
  update(jags, 1000, progress.bar = "none")
  found <- summary(coda.samples(jags, "lambda", 10000, progress.bar = "none"))
  list(mean = found$statistics[[1]], sd = found$statistics[[2]], mcse = found$statistics[[4]])
}

jsonlite::write_json(
  list(
    versions = list(
      R = R.version.string, rjags = format(packageVersion("rjags")), JAGS = format(jags.version()),
      survival = format(packageVersion("survival"))
    ),
    censored = sum(x < limit),
    mle = list(estimate = rate, se = rate * sqrt(vcov(fit)[1]), loglik = fit$loglik[1]),
    full = textbook(x),
    first_600 = textbook(x[1:600])
  ),
  "tests/reference/classic.json", auto_unbox = TRUE, digits = NA, pretty = TRUE
)
