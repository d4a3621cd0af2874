# coda's summaries of simulated chains: slow, oscillating, positive, bounded, discrete and constant.
suppressMessages(library(rjags))
library(jsonlite)
set.seed(2)

simulate <- function(shift, n = 150) {
  series <- function(...) as.numeric(arima.sim(list(...), n))
  round(cbind(
    slow = series(ar = 0.95) + shift, wave = series(ar = c(0.5, -0.7), ma = 0.8),
    rate = exp(series(ar = 0.4)), p = plogis(rnorm(n, shift / 5)), count = rpois(n, 2), fixed = 3
  ), 3)
}
chains <- lapply(1:3, simulate)
numbered <- function(start, thin, rows = 1:150)
  mcmc.list(lapply(chains, function(chain) mcmc(chain[rows, ], start, thin = thin)))
table_of <- function(x) list(index = I(as.character(rownames(x))), columns = I(colnames(x)), data = unname(x))

describe <- function(x) {
  varying <- x[, 1:5]
  gelman <- function(...) with(gelman.diag(varying, ...), list(psrf = table_of(psrf), mpsrf = mpsrf))
  list(
    start = start(x), thin = thin(x), niter = niter(x),
    statistics = table_of(summary(x)$statistics), quantiles = table_of(summary(x)$quantiles),
    first_chain = table_of(summary(x[[1]])$statistics), effective_size = unname(effectiveSize(x)),
    hpd = lapply(HPDinterval(x), table_of), hpd_75 = table_of(HPDinterval(x[[2]], 0.75)[, ]),
    gelman = gelman(), gelman_options = gelman(0.8, transform = TRUE, autoburnin = FALSE),
    geweke = lapply(geweke.diag(x), function(one) unname(one$z)),
    geweke_options = unname(geweke.diag(x[[3]], 0.33, 0.41)$z),
    autocorr = table_of(autocorr.diag(x)),
    autocorr_absolute = table_of(autocorr.diag(x, lags = thin(x) * 2:3, relative = FALSE)))
}
thinned <- numbered(105, 5)
cut <- function(...) {
  part <- window(thinned, ...)
  list(options = list(...), mcpar = mcpar(part[[1]]), sum = sum(as.matrix(part)))
}

write_json(list(
  versions = list(R = R.version.string, JAGS = format(jags.version()),
                  rjags = format(packageVersion("rjags")), coda = format(packageVersion("coda"))),
  varnames = colnames(chains[[1]]), chains = chains,
  cases = list(from_one = describe(numbered(1, 1)), late = describe(numbered(1001, 1)),
               thinned = describe(thinned), short = describe(numbered(3, 3, 1:37))),
  windows = list(cut(start = 201), cut(start = 204, end = 304), cut(end = 500.5),
                 cut(start = 111, end = 400, thin = 15), cut(thin = 50)),
  matrix = table_of(as.matrix(window(thinned, end = 110), iters = TRUE, chains = TRUE))[-1]
), "tests/reference/rjags_coda.json", auto_unbox = TRUE, na = "null", digits = I(10))
