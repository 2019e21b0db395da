# A logistic regression on twelve numbers and a factor of nine levels.

source("bench/harness.R")

make_cases <- function(rows) {
  x <- matrix(rnorm(rows * 12), rows, dimnames = list(NULL, paste0("x", 1:12)))
  group <- factor(sample(letters[1:9], rows, replace = TRUE))
  eta <- drop(x %*% seq(-0.6, 0.5, by = 0.1)) + (as.integer(group) - 5) / 5
  tibble(y = rbinom(rows, 1, plogis(eta)), as_tibble(x), group)
}

set.seed(1)
cases <- make_cases(scaled(2e6))
table <- compute(as_mill(cases))
model <- reformulate(names(cases)[-1], "y")
answer <- \(fit) c(coef(fit), deviance = deviance(fit))

race(
  "glm",
  answer(glm(model, binomial(), cases)),
  millrace = \() answer(mill_glm(model, binomial(), table)),
  speedglm = \() answer(speedglm::speedglm(model, cases, binomial())),
  bigglm = \() answer(biglm::bigglm(model, cases, binomial(), chunksize = 50000)),
  agree = \(x, y) all.equal(x, y, tolerance = 1e-6),
  tolerance = 1e-9
)
finish("glm", bar = 0.15)

# From files, memory must not follow the rows.
peak <- function(files) {
  path <- data_path(sprintf("cases-%d-%d", files, nrow(cases)), function(path) {
    dir.create(path)
    for (file in file.path(path, sprintf("part-%02d.parquet", seq_len(files)))) {
      arrow::write_parquet(make_cases(nrow(cases) / 2), file, chunk_size = 250000)
    }
  })
  footprint(\(path) mill_glm(y ~ ., binomial(), mill_read_parquet(path)), path)[["megabytes"]]
}
cat(sprintf(
  "Peak memory from Parquet: %.0f MB; with ten times the rows %.0f MB\n",
  peak(1),
  peak(10)
))
