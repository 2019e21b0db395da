test_that("tidy() and glance() have broom's columns and values", {
  skip_if_not_installed("broom")
  fits <- list(
    list(mill_glm(am ~ wt + I(-wt), binomial, mtcars), glm(am ~ wt + I(-wt), binomial, mtcars)),
    list(mill_lm(mpg ~ wt + hp, mtcars), lm(mpg ~ wt + hp, mtcars))
  )
  for (fit in fits) {
    expect_equal(broom::tidy(fit[[1]]), broom::tidy(fit[[2]]))
    expect_equal(broom::glance(fit[[1]]), broom::glance(fit[[2]]), ignore_attr = "names")
  }
  expect_equal(broom::tidy(fit[[1]], conf.int = TRUE), broom::tidy(fit[[2]], conf.int = TRUE))
  expect_equal(confint(fits[[1]][[1]]), confint.default(fits[[1]][[2]]))
})

test_that("models and summaries print", {
  expect_snapshot({
    fit <- mill_glm(Ozone ~ Wind + I(-Wind), poisson, airquality)
    fit
    print(summary(fit), signif.stars = FALSE)
    print(summary(mill_lm(mpg ~ wt, mtcars)), signif.stars = FALSE)
  })
})
