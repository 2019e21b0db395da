test_that("predictions match, eagerly and lazily", {
  new <- mutate(mtcars[c(1:9, 1), ], hp = replace(hp, 2, NA))
  lazy <- as_mill(new, con = mill_connect(batch_rows = 3))
  formulas <- c(
    carb ~ poly(hp, 2) + factor(cyl) + scale(wt) + offset(log(gear)),
    carb ~ splines::ns(hp, 2) + I(wt - mean(wt)),
    carb ~ 1
  )
  for (formula in formulas) {
    fit <- mill_glm(formula, poisson, mtcars, offset = am)
    for (type in c("link", "response")) {
      expected <- predict(glm(formula, poisson, mtcars, offset = am), new, type = type)
      expect_equal(predict(fit, new, type = type), expected)
      expect_equal(collect(predict(fit, lazy, type = type)), tibble(.pred = unname(expected)))
    }
  }
})

test_that("predictions stream, and can keep the table's columns", {
  fit <- mill_lm(y ~ poly(id, 2), tibble(id = 1:5, y = id^2))
  expected <- tibble(id = c(1, 2, 3), .pred = id^2)
  expect_equal(collect(head(predict(fit, mill_seq(1e12), keep = TRUE), 3)), expected)
  expect_equal(pull(predict(fit, mill_seq(0))), double())
})

test_that("a new level, or no rows to predict for, is an error", {
  fit <- mill_lm(mpg ~ factor(cyl), mtcars)
  expect_error(predict(fit, tibble(cyl = 5)), "new level", class = "millrace_error")
  expect_error(collect(predict(fit, as_mill(tibble(cyl = 5)))), class = "millrace_error")
  expect_error(predict(fit), "newdata", class = "millrace_argument_error")
  expect_error(residuals(fit), class = "millrace_model_error")
})
