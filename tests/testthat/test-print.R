test_that("a lazy table prints its first rows", {
  expect_snapshot({
    group_by(as_mill(mixed), g)
    print(filter(mill_seq(1e12), id > 2), n = 2)
    glimpse(as_mill(mixed))
  })
})
