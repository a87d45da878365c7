# Fit one special case of the architecture model with lme4. Write its seconds and its -2 log L.
# Usage: Rscript _architecture.R st_epochs.csv CASE REPEATS RESULT_FILE
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
steps <- read.csv(arguments[1], na.strings = c("", "NA"))
steps <- steps[!is.na(steps$prev) & !is.na(steps$stage), ]
hat <- function(x, knots, peak) approx(knots, as.numeric(1:3 == peak), x, rule = 2)$y

formula <- y ~ drug + (1 | subject)
if (arguments[2] == "sleep_to_wake") {
  rows <- transform(subset(steps, prev != "AW"), y = stage == "AW")
} else if (arguments[2] == "wake_to_sleep") {
  rows <- transform(subset(steps, prev == "AW" & slept == 1), y = stage != "AW")
} else {
  night <- c(2, 676, 960)
  stay <- c(1, 5.62, 143)
  rows <- transform(
    subset(steps, prev == "ST2"),
    y = stage != "ST2", A = hat(epoch, night, 1), B = hat(epoch, night, 2),
    C = hat(epoch, night, 3), sb = hat(stage_time, stay, 2), sc = hat(stage_time, stay, 3)
  )
  formula <- y ~ 0 + A + B + C + sb + sc + drug + (1 | subject)
}
seconds <- Inf
for (i in seq_len(as.integer(arguments[3]))) {
  seconds <- min(seconds, system.time(fit <- glmer(formula, rows, binomial))[["elapsed"]])
}
cat(format(c(seconds, -2 * as.numeric(logLik(fit))), digits = 12), file = arguments[4])
