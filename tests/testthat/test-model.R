test_that("each family and link matches glm()", {
  for (link in c("logit", "probit", "cauchit", "cloglog")) {
    expect_same_model(glm(case ~ spontaneous + induced + education, binomial(link), data = infert))
  }
  for (link in c("log", "sqrt", "identity")) {
    expect_same_model(glm(breaks ~ wool * tension, poisson(link), data = warpbreaks))
  }
  for (link in c("inverse", "log", "identity")) {
    expect_same_model(glm(Volume ~ Girth + Height, Gamma(link), data = trees), 4)
    expect_same_model(glm(mpg ~ wt + hp, gaussian(link), data = mtcars), 4)
  }
  expect_same_model(glm(mpg ~ wt, inverse.gaussian, data = mtcars))
  expect_same_model(glm(breaks ~ tension, "quasipoisson", data = warpbreaks))
  expect_same_model(glm(am ~ wt, quasibinomial(), data = mtcars))
  expect_same_model(glm(mpg ~ wt, quasi(power(1 / 3), "mu^2"), data = mtcars))
})

test_that("ill-conditioned and aliased columns match", {
  expect_same_model(glm(Employed ~ ., data = longley), 3)
  expect_same_model(lm(Employed ~ ., data = longley), 1)
  expect_same_model(glm(Employed ~ ., Gamma("log"), data = longley), 3)
  expect_same_model(glm(am ~ wt + I(2 * wt) + hp + I(hp - wt), binomial, data = mtcars))
  expect_same_model(lm(yield ~ block + N * P * K, data = npk), 5)
  expect_same_model(lm(mpg ~ factor(cyl) * factor(gear), data = mtcars))
})

test_that("a large table falls back from cross products when it must", {
  large <- withr::with_seed(
    1,
    tibble(x = rnorm(21000), z = x + rnorm(21000), y = rbinom(21000, 1, plogis(x)))
  )
  expect_same_model(glm(y ~ x + z, binomial, data = large), 5000)
  expect_same_model(lm(y ~ I(x + 1e6) + z, data = large), 5000)
  expect_same_model(lm(y ~ x + z + I(x + z), data = large), 5000)
})

test_that("responses, weights and offsets match", {
  expect_same_model(glm(cbind(ncases, ncontrols) ~ agegp + alcgp, binomial, data = esoph))
  shares <- mutate(esoph, n = ncases + ncontrols, w = rep(0:3, 22))
  expect_same_model(glm(ncases / n ~ tobgp, binomial, data = shares, weights = n))
  expect_same_model(glm(cbind(ncases, ncontrols) ~ tobgp, binomial, data = shares, weights = w))
  expect_same_model(glm(Species ~ Sepal.Width, binomial, data = iris))
  expect_same_model(glm(mpg > 20 ~ qsec, binomial, data = mtcars))
  expect_same_model(glm(ncases ~ agegp + offset(log(n)), poisson, data = shares))
  expect_same_model(glm(ncases ~ 0 + agegp, poisson, data = shares, offset = log(n)))
  expect_same_model(glm(n ~ alcgp, Gamma, data = shares, weights = w + 1))
  expect_same_model(lm(n ~ alcgp + offset(ncases), data = shares, weights = w))
  expect_same_model(lm(mpg ~ 1, data = mtcars))
  expect_same_model(glm(carb ~ wt, poisson, data = mtcars, start = c(1, 0), epsilon = 1e-3))
})

test_that("factors, contrasts and interactions match", {
  cars <- mutate(mtcars, make = sub(" .*", "", rownames(mtcars)), manual = am == 1)
  cars <- mutate(cars, `n gears` = factor(gear, 6:3), day = as.Date("2020-01-01") + carb)
  expect_same_model(lm(mpg ~ make + wt, data = cars), 2)
  expect_same_model(lm(mpg ~ manual * wt + `n gears` + day, data = cars))
  expect_same_model(lm(mpg ~ 0 + wt + manual + `n gears`, data = cars))
  expect_same_model(lm(mpg ~ manual:`n gears` + wt:factor(cyl) + cyl, data = cars))
  expect_same_model(lm(breaks ~ wool / tension - 1, data = warpbreaks))
  expect_same_model(lm(breaks ~ . - wool, data = warpbreaks))
  sums <- list(tension = "contr.sum", wool = contr.helmert)
  expect_same_model(glm(breaks ~ .^2, poisson, data = warpbreaks, contrasts = sums))
  own <- warpbreaks
  contrasts(own$tension) <- contr.helmert(3)
  expect_same_model(lm(breaks ~ tension, data = own))
  withr::local_options(contrasts = c("contr.sum", "contr.poly"))
  expect_same_model(lm(mpg ~ manual + factor(cyl), data = cars))
})

test_that("missing values and subsets match, with the levels that are left", {
  air <- mutate(airquality, month = month.name[Month], Ozone = replace(Ozone, Month == 6, NA))
  expect_same_model(glm(Ozone ~ Solar.R + month, Gamma("log"), data = air))
  expect_same_model(lm(Temp ~ factor(Month) + scale(Ozone), data = air, subset = Solar.R > 99))
  expect_same_model(lm(i ~ factor(x), data = mixed), native = FALSE)
  expect_same_model(lm(Temp ~ Wind, data = air, weights = Ozone))
  expect_error(mill_lm(Ozone ~ Wind, air, na.action = na.fail), "Ozone", class = "millrace_error")
})

test_that("terms come from the whole table", {
  expect_same_model(lm(mpg ~ poly(hp, 3) * am + poly(wt, degree = 2, raw = TRUE), data = mtcars), 4)
  expect_same_model(lm(Employed ~ poly(Year, 5) + I(GNP - mean(GNP)), data = longley), 4)
  expect_same_model(lm(mpg ~ splines::ns(hp, 3) + cut(wt, 3), data = mtcars), 4, native = FALSE)
  expect_same_model(lm(mpg ~ poly(hp, wt, degree = 2), data = mtcars), 4, native = FALSE)
  outside <- seq_len(32)
  expect_same_model(lm(mpg ~ outside + relevel(factor(cyl), "8"), data = mtcars), native = FALSE)
  expect_error(mill_lm(mpg ~ poly(cyl, 3), mtcars), "distinct", class = "millrace_model_error")
})

test_that("any other family works through R", {
  counts <- MASS::negative.binomial(2)
  expect_same_model(glm(Days ~ Age + Sex, counts, data = MASS::quine), native = FALSE)
  link <- make.link("log")
  link$name <- "own"
  for (family in list(gaussian(link), Gamma(link), poisson(link))) {
    expect_same_model(glm(carb ~ wt + offset(am), family, data = mtcars), native = FALSE)
  }
  changed <- binomial()
  parts <- c("linkfun", "linkinv", "mu.eta")
  changed[parts] <- binomial("probit")[parts]
  expect_same_model(glm(cbind(ncases, ncontrols) ~ agegp, changed, data = esoph), native = FALSE)
})

test_that("steps that go out of bounds are halved as in glm()", {
  risk <- binomial("log")
  # Later rounds come within rounding error of the bound.
  warnings <- capture_warnings(
    expect_same_model(glm(am ~ wt, risk, data = mtcars, start = c(-1, 0), maxit = 12))
  )
  expect_match(warnings, "cut short", all = FALSE)
  expect_error(mill_glm(am ~ wt, risk, mtcars), "start", class = "millrace_model_error")
})

test_that("non-convergence and separation warn", {
  expect_warning(mill_glm(am ~ wt, binomial, mtcars, maxit = 2), "converge")
  apart <- tibble(x = rep(0:1, 5), y = x)
  expect_warning(mill_glm(y ~ x, binomial, apart), "separation", class = "millrace_warning")
  expect_warning(mill_glm(I(am / 3) ~ wt, binomial, mtcars), "non-integer")
})

test_that("it fits from files and from a function, which runs once", {
  path <- withr::local_tempfile(fileext = ".parquet")
  arrow::write_parquet(warpbreaks, path, chunk_size = 10)
  fit <- mill_glm(breaks ~ ., poisson, mill_read_parquet(path))
  expect_equal(coef(fit), coef(glm(breaks ~ ., poisson, warpbreaks)))
  seen <- new.env()
  mill_glm(x ~ poly(log(x), 2), poisson, counted_table(seen))
  expect_equal(seen$rows, 6)
})

test_that("bad input is an error that names its cause", {
  fails <- function(code, pattern) expect_error(code, pattern, class = "millrace_error")
  fails(mill_glm(mpg ~ wt, binomial, mtcars), "binomial family")
  fails(mill_glm(am ~ wt, "nope", mtcars), "family")
  fails(mill_lm(mpg ~ nope, mtcars), "nope")
  fails(mill_lm(~wt, mtcars), "response")
  fails(mill_lm(Species ~ ., iris), "response")
  fails(mill_lm(mpg ~ log(am), mtcars), "infinite")
  fails(mill_lm(mpg ~ wt, mtcars, weights = -wt), "negative")
  fails(mill_lm(mpg ~ wt, mtcars[0, ]), "no complete rows")
  fails(mill_lm(mpg ~ factor(am), mtcars, subset = am == 1), "one level")
  fails(mill_lm(id ~ factor(id), mill_seq(3000)), "levels")
  fails(mill_lm(id ~ factor(id %% 99) * factor(id %% 97), mill_seq(3000)), "columns")
})

test_that("a table in the wrong place says where it goes", {
  cars <- as_mill(mtcars)
  expect_error(mill_glm(cars, am ~ wt, binomial()), "data = _", class = "millrace_argument_error")
  expect_error(mill_glm(am ~ wt, cars), "given as `data`", class = "millrace_argument_error")
  expect_error(mill_lm(mtcars, mpg ~ wt), "comes first", class = "millrace_argument_error")
})
