# Rscript _effects.R NIGHTS RESULT MEASURE...: each measure's difference between arms, by lmerTest.
suppressMessages(library(lmerTest))
arguments <- commandArgs(TRUE)
nights <- read.csv(arguments[1])
rows <- lapply(arguments[-(1:2)], function(measure) {
  fit <- lmer(reformulate(c("arm", "(1 | subject)"), measure), nights)
  data.frame(measure, contest1D(fit, c(0, 1), confint = TRUE))
})
write.csv(do.call(rbind, rows), arguments[2], row.names = FALSE)
