# The classic left-censored exponential example (simulated), and the R script of docs/rjags.md.
suppressMessages(library(rjags))
library(jsonlite)

exact <- function(x) structure(paste0("[", paste(sprintf("%.17g", x), collapse = ","), "]"),
                               class = "json")
code <- "model {
  for (i in 1:N) {
    isAboveLOD[i] ~ dinterval(x[i], LOD[i])
    x[i] ~ dexp(lambda)
  }
  lambda ~ dgamma(0.001, 0.001)
}"
set.seed(35202)
N <- 10000
x <- rexp(N, rate = 1.05)
LOD <- rep(log(29), N)
isAboveLOD <- x > LOD
x[!isAboveLOD] <- NA

run <- function(burn.in, n.iter) {
  bugsData <- list(N = N, x = x, LOD = LOD, isAboveLOD = as.numeric(isAboveLOD))
  bugsInits <- list(list(lambda = 1, x = ifelse(isAboveLOD, NA, LOD / 2),
                         .RNG.name = "base::Mersenne-Twister", .RNG.seed = 35202))
  model <- jags.model(textConnection(code), data = bugsData, inits = bugsInits, quiet = TRUE)
  update(model, burn.in)
  samples <- coda.samples(model, "lambda", n.iter = n.iter)
  with(summary(samples), list(burn_in = burn.in, n_iter = n.iter, last = exact(tail(unlist(samples), 10)),
                              statistics = exact(statistics), quantiles = exact(quantiles)))
}

page <- readLines("docs/rjags.md")
block <- function(language) {
  first <- match(paste0("```", language), page)
  page[(first + 1):(first + match("```", page[-(1:first)]) - 1)]
}
documented <- local({
  folder <- setwd(tempdir())
  writeLines(block("bugs"), "model.bug")
  eval(parse(text = block("r")))
  setwd(folder)
  list(last = exact(tail(as.matrix(samples)[, "lambda"], 10)),
       statistics = exact(summary(samples)$statistics))
})

write_json(list(
  versions = list(R = R.version.string, JAGS = format(jags.version()),
                  rjags = format(packageVersion("rjags")), coda = format(packageVersion("coda"))),
  code = code, measured_rows = exact(which(isAboveLOD)), measured = exact(x[isAboveLOD]),
  short = run(20, 80), full = run(1000, 10000), documented = documented
), "tests/reference/rjags_classic.json", auto_unbox = TRUE, json_verbatim = TRUE, pretty = TRUE)
