# Data files as R writes them, and as rjags reads BUGS text. Binary files are kept as base64.
suppressMessages(library(rjags))
library(jsonlite)

values <- list(
  N = 3L, y = c(1.5, NA, NaN, Inf, -Inf, 0.1 + 0.2), count = c(2L, NA), flag = c(TRUE, NA, FALSE),
  M = matrix(c(1:5, NA), 2, dimnames = list(c("a", "b"), NULL)), A = array(1:24 / 2, 2:4),
  group = factor(c("b", "a", NA)), named = c(a = 1, b = 2), empty = numeric(0),
  `my var` = 1e-300, frame = data.frame(x = 1:2, z = c(0.5, NA)), down = 2:-1,
  scaled = scale(1:3), .RNG.name = "base::Super-Duper"
)
written <- function(write) {
  path <- tempfile()
  write(path)
  base64_enc(readBin(path, "raw", file.size(path)))
}
bugsData <- values
bugs <- "list(N = 2, A = structure(.Data = c(1,2,3,4,5,6,7,8,9,10,11,NA), .Dim = c(2,3,2)))"
bugs_file <- tempfile()
writeLines(bugs, bugs_file)

write_json(list(
  versions = list(R = R.version.string, JAGS = format(jags.version()),
                  rjags = format(packageVersion("rjags")), coda = format(packageVersion("coda"))),
  files = list(
    dump.R = written(function(path) dump(names(values), path, envir = list2env(values))),
    list.R = written(function(path) dump("bugsData", path)),
    dput.txt = written(function(path) dput(values, path, control = c("all", "hexNumeric"))),
    list.rds = written(function(path) saveRDS(values, path)),
    each.RData = written(function(path) save(list = names(values), file = path,
                                             envir = list2env(values))),
    list.rda = written(function(path) save(bugsData, file = path))
  ),
  frame = written(function(path) saveRDS(data.frame(id = c("a", "b"), y = c(1, NA)), path)),
  chains = written(function(path) saveRDS(list(list(mu = 1), list(mu = 2)), path)),
  huge = written(function(path) saveRDS(list(x = 1:2e9), path)),
  bugs = list(text = bugs, A = read.bugsdata(bugs_file)$A)
), "tests/reference/rjags_files.json", auto_unbox = TRUE, na = "null", pretty = TRUE)
