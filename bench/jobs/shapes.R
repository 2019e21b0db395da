# The groupby questions on other shapes of table, to show that their speed is general.

source("bench/harness.R")
source("bench/h2o.R")

rows <- scaled(2e6)

shapes <- list(
  skewed = \() make_h2o(rows, draw = \(n, rows) sample.int(n, rows, TRUE, 1 / seq_len(n))),
  sorted = \() arrange(make_h2o(rows), id1, id2, id3, id4, id5, id6),
  missing = \() {
    mutate(make_h2o(rows), across(everything(), \(x) replace(x, runif(n()) < 0.05, NA)))
  },
  long_text = \() make_h2o(rows, prefix = strrep("a long key, ", 8)),
  factors = \() mutate(make_h2o(rows), across(where(is.character), factor)),
  sparse_keys = \() mutate(make_h2o(rows), across(id4:id6, \(id) id * 1e5 + 0.5))
)
for (shape in names(shapes)) {
  race_h2o(shapes[[shape]](), label = shape)
}

wide <- make_h2o(rows %/% 2)["id4"]
wide[paste0("v", 1:200)] <- lapply(1:200, \(i) runif(nrow(wide)))
means <- \(x) collect(summarise(x, across(everything(), mean), .by = id4))
lazy <- compute(as_mill(wide))
table <- data.table::as.data.table(wide)
race(
  "200 columns",
  means(wide),
  millrace = \() means(lazy),
  collapse = \() collapse::fmean(collapse::fgroup_by(wide, id4, sort = FALSE)),
  data.table = \() table[, lapply(.SD, mean), by = id4]
)
finish("shapes", bar = 0.8, worst = 1.5)
