# Every target sets up what it needs: see tools/with-env.
RUN := tools/with-env
CARGO := --locked --workspace --manifest-path src/rust/Cargo.toml

.PHONY: demo test test-rust test-r test-valgrind test-cluster bench-cluster install install-dev lint check fuzz dist docs bench

demo: install
	$(RUN) Rscript demo/flights.R

test: test-rust test-r

test-rust:
	$(RUN) cargo test --quiet --no-fail-fast $(CARGO) --tests

# FILTER=join runs only the test files whose names match.
test-r: install-dev
	$(RUN) Rscript tools/test.R $(FILTER)

# The Rust tests, and some of the R tests, under valgrind.
test-valgrind: install-dev
	$(RUN) tools/valgrind

# On a real Spark cluster of two executors, on this machine. FILTER=failures is the short form.
test-cluster: install-dev
	$(RUN) tools/with-spark Rscript tools/test-cluster.R $(FILTER)

install:
	$(RUN) R CMD INSTALL --preclean --no-docs .

# An unoptimised build, which compiles several times faster.
install-dev:
	MILLRACE_PROFILE=dev $(RUN) R CMD INSTALL --preclean --no-docs .

lint: install-dev
	$(RUN) cargo fmt --all --check --manifest-path src/rust/Cargo.toml
	$(RUN) cargo clippy --quiet $(CARGO) --all-targets -- -D warnings
	$(RUN) air format --check .
	$(RUN) Rscript tools/lint.R

check:
	MILLRACE_PROFILE=dev $(RUN) tools/check

# Each fuzz target for ten minutes. TARGET=csv runs one, and DURATION gives other seconds.
fuzz: install-dev
	$(RUN) tools/fuzz $(or $(DURATION),600) $(TARGET)

# A source package that builds offline.
dist:
	$(RUN) tools/dist

docs:
	MILLRACE_PROFILE=dev $(RUN) Rscript -e 'roxygen2::roxygenise()'

# JOB=stream runs one job.
bench: install
	$(RUN) Rscript bench/run.R $(JOB)

bench-cluster: install
	$(RUN) tools/with-spark Rscript bench/cluster.R
