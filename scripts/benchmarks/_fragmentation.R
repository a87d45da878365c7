# The fits of fragmentation.py in R. Arguments: the reference folder, a job, and optionally a file
# for the seconds and -2 log L, which shows that both sides reached the same answer.
arguments <- commandArgs(trailingOnly = TRUE)
reference <- function(name) read.csv(file.path(arguments[1], name))

hidden <- function(covariates) {
  suppressMessages(library(msm))
  blocks <- transform(reference("st_blocks.csv"), state = wake + 1, plac = 2^(-minute / 20))
  function() {
    msm(state ~ minute, record, data = blocks, qmatrix = rbind(c(0, 0.01), c(0.05, 0)),
        ematrix = rbind(c(0, 0.02), c(0.03, 0)), initprobs = c(0, 1), covariates = covariates,
        center = FALSE, control = list(fnscale = 1000, maxit = 1000))$minus2loglik
  }
}

icc <- function() {
  suppressMessages(library(lme4))
  table <- reference("sleepstudy.csv")
  function() REMLcrit(lmer(Reaction ~ 1 + (1 | Subject), table))
}

trend <- function() {
  suppressMessages(library(lme4))
  table <- reference("sleepstudy_delta_day2.csv")
  mixed <- function(theta, reml) {
    lmer(delta ~ 0 + x + (0 + x | Subject), transform(table, x = t^theta), REML = reml)
  }
  function() {
    suppressWarnings(lapply(seq(0.1, 3, 0.1), mixed, reml = TRUE))
    optimize(function(theta) deviance(mixed(theta, FALSE)), c(0.1, 3))$objective
  }
}

job <- switch(arguments[2], plain = hidden(NULL), drug = hidden(~drug),
              placebo = hidden(~ drug + plac), icc = icc(), trend = trend())
# The first call also loads code, so a timed fit is the second.
if (length(arguments) > 2) {
  invisible(job())
  start <- Sys.time()
  value <- job()
  cat(as.numeric(Sys.time() - start, units = "secs"), sprintf("%.4f", value), file = arguments[3])
} else {
  print(job())
}
