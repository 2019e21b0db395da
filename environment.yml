name: millrace
channels:
  - conda-forge
dependencies:
  - r-base=4.5
  # Imports
  - r-cli
  - r-dplyr>=1.2
  - r-pillar
  - r-rlang
  - r-tibble
  - r-tidyselect
  - r-vctrs
  # Tests, demo and vignettes
  - r-arrow
  - r-bit64
  - r-callr
  - r-knitr
  - r-nycflights13
  - r-rmarkdown
  - r-testthat
  - r-withr
  - pandoc
  # Benchmark peers
  - r-collapse
  - r-data.table
  - r-duckdb
  # Linters and documentation
  - air
  - r-lintr
  - r-roxygen2
