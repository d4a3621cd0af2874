# A user's model as written, in rjags, from the starts that jagsflow finds at no charge.
suppressMessages(library(rjags))
job <- jsonlite::read_json("job.json")
read <- function(name) {
  values <- new.env()
  sys.source(file.path(job$exported, name), values)
  as.list(values, all.names = TRUE)
}
data <- read("data.R")
inits <- lapply(sprintf("inits%d.R", 1:job$chains), read)
if (job$glm) load.module("glm", quiet = TRUE)

time <- system.time({
  model <- jags.model(file.path(job$exported, "model.bug"), data, inits, job$chains, 500, quiet = TRUE)
  update(model, 500, progress.bar = "none")
  samples <- coda.samples(model, unlist(job$monitor), job$draws, progress.bar = "none")
})
writeBin(as.vector(aperm(as.array(samples, drop = FALSE), c(1, 3, 2))), "draws.bin")
result <- list(cpu = sum(time[1:2]), shape = c(-1, job$chains, job$draws))
jsonlite::write_json(result, "result.json", auto_unbox = TRUE, digits = NA)
