//! One pass over a table at given coefficients.

use std::ops::Range;
use std::sync::Arc;

use super::design::{Input, Product, Variable};
use super::family::{Family, Response, Variance};
use super::link::Link;
use super::squares::Squares;
use super::totals::Totals;
use crate::data::{Batch, Column, Id};
use crate::error::Result;
use crate::exec::task::{check, ranges};
use crate::exec::{Context, Morsel, Stream};
use crate::functions::vectorised;
use crate::host::Callback;
use crate::optimize::optimize;
use crate::plan::Plan;
use crate::spec::Spec;

/// A strip of the model matrix stays in the CPU's cache from its making to its cross products.
const STRIP_ROWS: usize = 256;
/// Columns on their way to and from the host have ids from here, which no plan reaches.
const HOST_IDS: Id = Id::MAX - 16;

pub struct Folded {
    pub totals: Totals,
    squares: Squares,
}

impl Folded {
    /// The weighted columns, and then the working response, reduced to a square matrix.
    pub fn matrix(&self) -> &[f64] {
        self.squares.values()
    }
}

/// What the last pass needs, to judge the fit.
struct Review {
    /// The coefficients that the last round took its weights from.
    previous: Option<Vec<f64>>,
    /// The mean of the null model, unless the offset gives it.
    null_mean: Option<f64>,
    scale: f64,
    /// Some row has several trials. Otherwise the likelihood reads the weights as trials.
    grouped: bool,
    pearson: bool,
}

struct Pass {
    variables: Vec<Variable>,
    x: Vec<Product>,
    /// One column, or successes and failures.
    y: Vec<Product>,
    weights: Product,
    offsets: Vec<Product>,
    /// Without them, means start from the responses.
    coefficients: Option<Vec<f64>>,
    /// How many columns of `x` the next round fits.
    fitted: usize,
    triangular: bool,
    /// Whether to check and count the responses.
    survey: bool,
    review: Option<Review>,
}

/// Scratch space: some rows, column by column.
#[derive(Default)]
struct Strip {
    rows: usize,
    /// The model matrix, and a spare column.
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    trials: Vec<f64>,
    offset: Vec<f64>,
    eta: Vec<f64>,
    mu: Vec<f64>,
    slope: Vec<f64>,
    /// The square root of each working weight.
    root: Vec<f64>,
    /// The working response.
    z: Vec<f64>,
}

impl Strip {
    fn resize(&mut self, rows: usize, columns: usize) {
        self.rows = rows;
        self.x.resize(rows * (columns + 1), 0.0);
        let Strip { y, weights, trials, offset, eta, mu, slope, root, z, .. } = self;
        for column in [y, weights, trials, offset, eta, mu, slope, root, z] {
            column.resize(rows, 0.0);
        }
    }

    #[inline(always)]
    fn response(&self, row: usize) -> Response {
        Response { y: self.y[row], weight: self.weights[row], trials: self.trials[row] }
    }

    fn predict(&mut self, coefficients: &[f64]) {
        self.eta.copy_from_slice(&self.offset);
        vectorised(
            #[inline(always)]
            || {
                for (column, &b) in self.x.chunks(self.rows).zip(coefficients) {
                    self.eta.iter_mut().zip(column).for_each(|(eta, &x)| *eta += b * x);
                }
            },
        );
    }

    /// Weights the first `fitted` columns and the working response, and adds them to `squares`.
    fn fold(&mut self, fitted: usize, squares: &mut Squares) {
        let values = &mut self.x[..self.rows * (fitted + 1)];
        values[self.rows * fitted..].copy_from_slice(&self.z);
        vectorised(
            #[inline(always)]
            || {
                for column in values.chunks_mut(self.rows) {
                    column.iter_mut().zip(&self.root).for_each(|(x, &root)| *x *= root);
                }
            },
        );
        squares.add(values, self.rows);
    }
}

fn numbers(spec: &Spec) -> Result<Option<Vec<f64>>> {
    (!spec.is_null()).then(|| Ok(spec.column()?.doubles()?.to_vec())).transpose()
}

impl Review {
    fn parse(spec: &Spec) -> Result<Self> {
        Ok(Review {
            previous: numbers(spec.get("previous"))?,
            null_mean: spec.get("null_mean").number().ok(),
            scale: spec.get("scale").number()?,
            grouped: spec.get("grouped").flag(),
            pearson: spec.get("pearson").flag(),
        })
    }
}

impl Pass {
    fn parse(spec: &Spec) -> Result<Self> {
        let review = spec.get("review");
        Ok(Pass {
            variables: spec.get("variables").items().map(Variable::parse).collect::<Result<_>>()?,
            x: Product::parse_all(spec.get("x"))?,
            y: Product::parse_all(spec.get("y"))?,
            weights: Product::parse(spec.get("weights"))?,
            offsets: Product::parse_all(spec.get("offsets"))?,
            coefficients: numbers(spec.get("coefficients"))?,
            fitted: spec.get("fitted").count()?,
            triangular: spec.get("triangular").flag(),
            survey: spec.get("survey").flag(),
            review: (!review.is_null()).then(|| Review::parse(review)).transpose()?,
        })
    }

    fn empty(&self) -> Folded {
        let columns = if self.review.is_some() { 0 } else { self.fitted + 1 };
        Folded { totals: Totals::default(), squares: Squares::new(columns, self.triangular) }
    }

    /// Loads each strip of a batch in turn. Failures, if there are any, are left in `trials`.
    fn for_each_strip(
        &self,
        batch: &Batch,
        mut visit: impl FnMut(&mut Strip, Range<usize>),
    ) -> Result<()> {
        let inputs: Vec<Input> =
            self.variables.iter().map(|variable| variable.read(batch)).collect::<Result<_>>()?;
        // A QR decomposition works through its triangle again for each strip.
        let size = STRIP_ROWS.max(if self.triangular { 4 * self.fitted } else { 0 });
        let mut strip = Strip::default();
        for rows in ranges(batch.rows(), size).filter(|rows| !rows.is_empty()) {
            check()?;
            strip.resize(rows.len(), self.x.len());
            let outputs = strip.x.chunks_mut(rows.len()).zip(&self.x);
            let outputs =
                outputs.chain([&mut strip.y[..], &mut strip.trials].into_iter().zip(&self.y));
            outputs.for_each(|(out, product)| product.fill(&inputs, rows.clone(), out));
            self.weights.fill(&inputs, rows.clone(), &mut strip.weights);
            strip.offset.fill(0.0);
            for offset in &self.offsets {
                offset.fill(&inputs, rows.clone(), &mut strip.eta);
                strip.offset.iter_mut().zip(&strip.eta).for_each(|(sum, x)| *sum += x);
            }
            visit(&mut strip, rows);
        }
        Ok(())
    }
}

/// A pass whose family the engine knows.
struct Native {
    pass: Pass,
    family: Family,
    link: Link,
}

impl Native {
    fn fold(&self, batch: &Batch) -> Result<Folded> {
        let mut folded = self.pass.empty();
        self.pass.for_each_strip(batch, |strip, _| {
            // Summed by strip and then by batch, so that rounding errors stay small.
            let mut totals = Totals::default();
            self.read_responses(strip);
            if self.pass.survey {
                self.survey(strip, &mut totals);
            }
            self.place(strip, self.pass.coefficients.as_deref());
            self.find_means(strip);
            if let Some(review) = &self.pass.review {
                self.review(strip, review, &mut totals);
            } else {
                self.reweight(strip, &mut totals);
                strip.fold(self.pass.fitted, &mut folded.squares);
            }
            folded.totals.merge(&totals);
        })?;
        Ok(folded)
    }

    fn read_responses(&self, strip: &mut Strip) {
        if self.family.variance != Variance::Binomial {
            return;
        }
        let rows = strip.y.iter_mut().zip(&mut strip.weights).zip(&mut strip.trials);
        for ((y, weight), trials) in rows {
            if self.pass.y.len() == 2 {
                *trials += *y;
                *y = if *trials == 0.0 { 0.0 } else { *y / *trials };
                *weight *= *trials;
            } else {
                *trials = *weight;
                *y = if *weight == 0.0 { 0.0 } else { *y };
            }
        }
    }

    fn survey(&self, strip: &Strip, totals: &mut Totals) {
        totals.rows += strip.rows as f64;
        for row in (0..strip.rows).map(|row| strip.response(row)) {
            totals.weighted_rows += f64::from(row.weight != 0.0);
            totals.weight += row.weight;
            totals.weighted_y += row.weight * row.y;
            totals.negative_weights += f64::from(row.weight < 0.0);
            totals.bad_responses += f64::from(!self.family.allows(row));
            totals.fractional += f64::from(self.family.is_fractional(row));
            totals.grouped += f64::from(row.trials > 1.0);
        }
    }

    /// Sets the linear predictor.
    fn place(&self, strip: &mut Strip, coefficients: Option<&[f64]>) {
        if let Some(coefficients) = coefficients {
            return strip.predict(coefficients);
        }
        for row in 0..strip.rows {
            strip.eta[row] = self.link.eta(self.family.start(strip.response(row)));
        }
    }

    fn find_means(&self, strip: &mut Strip) {
        for ((mu, slope), &eta) in strip.mu.iter_mut().zip(&mut strip.slope).zip(&strip.eta) {
            (*mu, *slope) = self.link.mean(eta);
        }
    }

    /// Sets the working weights and response.
    fn reweight(&self, strip: &mut Strip, totals: &mut Totals) {
        for row in 0..strip.rows {
            let Response { y, weight, .. } = strip.response(row);
            let (eta, mu, slope) = (strip.eta[row], strip.mu[row], strip.slope[row]);
            totals.deviance += weight * self.family.deviance(y, mu);
            totals.invalid += f64::from(!(self.link.accepts(eta) & self.family.accepts(mu)));
            (strip.root[row], strip.z[row]) = if weight > 0.0 && slope != 0.0 {
                let working = weight * slope * slope / self.family.variance_at(mu);
                (working.sqrt(), eta - strip.offset[row] + (y - mu) / slope)
            } else {
                (0.0, 0.0)
            };
        }
    }

    fn review(&self, strip: &mut Strip, review: &Review, totals: &mut Totals) {
        self.place(strip, review.previous.as_deref());
        let margin = |mu: f64| match self.family.variance {
            Variance::Binomial => mu.min(1.0 - mu),
            Variance::Linear => mu,
            _ => f64::INFINITY,
        };
        for row in 0..strip.rows {
            let (mut response, mu) = (strip.response(row), strip.mu[row]);
            let Response { y, weight, .. } = response;
            if !review.grouped {
                response.trials = weight;
            }
            let null_mean = review.null_mean.unwrap_or_else(|| self.link.mean(strip.offset[row]).0);
            totals.deviance += weight * self.family.deviance(y, mu);
            totals.null_deviance += weight * self.family.deviance(y, null_mean);
            totals.log_likelihood += self.family.log_likelihood(response, mu, review.scale);
            totals.extreme += f64::from(margin(mu) < 10.0 * f64::EPSILON);
            if weight > 0.0 && (review.pearson || margin(mu) < 1e-3) {
                let (before, slope) = self.link.mean(strip.eta[row]);
                let residual = (y - mu) / strip.slope[row] * slope;
                totals.pearson += weight * residual * residual / self.family.variance_at(before);
                totals.receding += f64::from(margin(mu) < (margin(before) / 1.5).min(1e-3));
            }
        }
    }
}

impl Pass {
    /// Adds what the host's family needs: the response, failures, weights, offset, and the linear
    /// predictors now and in the last round. Those that do not exist hold anything.
    fn for_host(&self, mut batch: Batch) -> Result<Batch> {
        let previous = self.review.as_ref().and_then(|review| review.previous.as_ref());
        let mut columns: [Vec<f64>; 6] = Default::default();
        self.for_each_strip(&batch, |strip, _| {
            let given = [&strip.y, &strip.trials, &strip.weights, &strip.offset];
            columns.iter_mut().zip(given).for_each(|(all, more)| all.extend(more));
            for (all, coefficients) in
                columns[4..].iter_mut().zip([self.coefficients.as_ref(), previous])
            {
                strip.predict(coefficients.map_or(&[], Vec::as_slice));
                all.extend(&strip.eta);
            }
        })?;
        for (id, values) in (HOST_IDS..).zip(columns) {
            batch.set(id, Column::Double(values.into()));
        }
        Ok(batch)
    }

    /// Folds a batch to which the host has added the roots of the weights, and the working response.
    fn fold_weighted(&self, batch: &Batch) -> Result<Folded> {
        let mut folded = self.empty();
        if self.review.is_none() && batch.rows() > 0 {
            let (root, z) = (batch.get(HOST_IDS)?.doubles()?, batch.get(HOST_IDS + 1)?.doubles()?);
            self.for_each_strip(batch, |strip, rows| {
                strip.root.copy_from_slice(&root[rows.clone()]);
                strip.z.copy_from_slice(&z[rows]);
                strip.fold(self.fitted, &mut folded.squares);
            })?;
        }
        Ok(folded)
    }
}

fn ask_host(family: &dyn Callback, mut batch: Batch) -> Result<Morsel> {
    let question = batch.relabel(&Vec::from_iter(HOST_IDS..HOST_IDS + 6), 0..)?;
    for (at, column) in family.call(Some(question))?.into_iter().flat_map(Batch::into_columns) {
        batch.set(HOST_IDS + at, column);
    }
    Ok(Morsel::Ready(batch))
}

fn fold_stream(
    input: Stream,
    mut all: Folded,
    fold: impl Fn(Batch) -> Result<Folded> + Send + Sync + 'static,
) -> Result<Folded> {
    for part in input.results(fold) {
        let part = part?;
        all.totals.merge(&part.totals);
        all.squares.merge(&part.squares);
    }
    Ok(all)
}

/// Folds the rows of `plan`. If the family is a function of the host, that keeps the totals.
pub fn pass(mut plan: Plan, spec: &Spec, context: &Context) -> Result<Folded> {
    let (pass, family) = (Pass::parse(spec)?, spec.get("family"));
    optimize(&mut plan);
    let (input, empty) = (plan.stream(context)?, pass.empty());
    let Ok(family) = family.callback() else {
        let native = Native { pass, family: Family::parse(family)?, link: Link::parse(family)? };
        return fold_stream(input, empty, move |batch| native.fold(&batch));
    };
    let pass = Arc::new(pass);
    let before = pass.clone();
    let input = input.map(move |batch| before.for_host(batch));
    let input = input.in_order(|batches| batches.map(move |batch| ask_host(&*family, batch?)));
    fold_stream(input.calling_host(), empty, move |batch| pass.fold_weighted(&batch))
}
