# Simulated normal and lognormal data with one limit, fitted by CmdStan.
cmdstan <- Sys.getenv("CMDSTAN")
if (cmdstan == "") {
  message("stan.json is left as it is. To renew it, set CMDSTAN to CmdStan's folder.")
  quit()
}

folder <- tempdir()
program <- file.path(folder, "censored")
stopifnot(file.copy("tests/reference/censored.stan", folder))
stopifnot(system2("make", c("-C", shQuote(cmdstan), program), stdout = FALSE) == 0)

fit <- function(y, limit, on_logs) {
  data <- list(N = length(y), y = pmax(signif(y, 4), limit), cens = -(y < limit), on_logs = on_logs)
  input <- file.path(folder, "data.json")
  jsonlite::write_json(data, input, auto_unbox = TRUE, digits = NA)
  chains <- lapply(1:4, function(chain) {
    output <- file.path(folder, "draws.csv")
    arguments <- "sample num_samples=10000 id=%d random seed=1 data file=%s output file=%s"
    stopifnot(system2(program, sprintf(arguments, chain, input, output), FALSE, FALSE) == 0)
    coda::mcmc(read.csv(output, comment.char = "#")[c("mu", "sigma")])
  })
  found <- unname(summary(coda::mcmc.list(chains))$statistics)
  c(data[c("y", "cens")], list(mean = found[, 1], sd = found[, 2], mcse = found[, 4]))
}

set.seed(3)
jsonlite::write_json(
  list(
    versions = list(
      R = R.version.string, CmdStan = system2(file.path(cmdstan, "bin/stanc"), "--version", TRUE)
    ),
    normal = fit(rnorm(60, 10, 4), 9, 0),
    lognormal = fit(rlnorm(60, 1, 0.9), 2.5, 1)
  ),
  "tests/reference/stan.json", auto_unbox = TRUE, digits = NA, pretty = TRUE
)
