//! Reduces the rows of a least squares problem to a square matrix.

use super::vector::dot;
use crate::functions::vectorised;

/// The number of rows that are added at a time must be a multiple of this.
pub const ROW_MULTIPLE: usize = 4;

type Quad = [f64; ROW_MULTIPLE];

/// Adds the upper triangle of `A'A` to `sums`, nine cells at a time, so that their running sums
/// stay in the CPU's registers. A general matrix product would copy `A` twice and fill both halves.
#[inline(always)]
fn add_cross_products(values: &[f64], rows: usize, sums: &mut [f64]) {
    let (size, quads) = (values.len() / rows, rows / ROW_MULTIPLE);
    let all: &[Quad] = values.as_chunks().0;
    let column = |at: usize| &all[at.min(size - 1) * quads..][..quads];
    for right in (0..size).step_by(3) {
        let b = [column(right), column(right + 1), column(right + 2)];
        for left in (0..=right).step_by(3) {
            let a = [column(left), column(left + 1), column(left + 2)];
            let mut cells = [[0.0; ROW_MULTIPLE]; 9];
            for quad in 0..quads {
                let (a, b) =
                    ([a[0][quad], a[1][quad], a[2][quad]], [b[0][quad], b[1][quad], b[2][quad]]);
                for (at, cell) in cells.iter_mut().enumerate() {
                    for (lane, sum) in cell.iter_mut().enumerate() {
                        *sum += a[at % 3][lane] * b[at / 3][lane];
                    }
                }
            }
            // Kept apart from the loop above, so that it is vectorised along the rows.
            let cells = std::hint::black_box(cells);
            for (at, [p, q, r, s]) in cells.into_iter().enumerate() {
                let (row, column) = (left + at % 3, right + at / 3);
                if row <= column && column < size {
                    sums[column * size + row] += (p + q) + (r + s);
                }
            }
        }
    }
}

/// Folds the rows in `values` into an upper `triangle`, by a Householder reflection for each
/// column. A general QR decomposition would work through the triangle's zeros as well.
#[inline(always)]
fn add_to_triangle(values: &mut [f64], rows: usize, triangle: &mut [f64]) {
    let size = values.len() / rows;
    for at in 0..size {
        let (column, later) = values[at * rows..].split_at_mut(rows);
        let below = dot(column, column);
        // So little has too few digits to make a true reflection of.
        if below < f64::MIN_POSITIVE {
            continue;
        }
        let corner = triangle[at * size + at];
        let length = (corner * corner + below).sqrt();
        // The diagonal is never negative, so no digits cancel here.
        let head = corner + length;
        triangle[at * size + at] = length;
        for (other, right) in later.chunks_exact_mut(rows).zip(at + 1..) {
            let top = &mut triangle[right * size + at];
            let share = (*top + dot(column, other) / head) / length;
            *top = share * head - *top;
            other.iter_mut().zip(&*column).for_each(|(x, &v)| *x -= share * v);
        }
    }
}

/// For the rows `A` seen so far, either the upper half of `A'A` or a triangle `R` with `R'R = A'A`.
/// The first is faster; the second loses half as many digits to collinear columns.
pub struct Squares {
    matrix: Vec<f64>,
    size: usize,
    triangular: bool,
}

impl Squares {
    pub fn new(size: usize, triangular: bool) -> Self {
        Squares { matrix: vec![0.0; size * size], size, triangular }
    }

    /// Adds `rows` rows, whose columns lie end to end in `values`. It may overwrite them.
    pub fn add(&mut self, values: &mut [f64], rows: usize) {
        assert!(values.len() == rows * self.size);
        assert!(self.triangular || rows.is_multiple_of(ROW_MULTIPLE));
        if values.is_empty() {
            return;
        }
        if self.triangular {
            return vectorised(
                #[inline(always)]
                || add_to_triangle(values, rows, &mut self.matrix),
            );
        }
        vectorised(
            #[inline(always)]
            || add_cross_products(values, rows, &mut self.matrix),
        );
    }

    pub fn merge(&mut self, mut other: Squares) {
        if self.triangular {
            self.add(&mut other.matrix, other.size);
        } else {
            self.matrix.iter_mut().zip(other.matrix).for_each(|(sum, x)| *sum += x);
        }
    }

    /// Column by column.
    pub fn values(&self) -> &[f64] {
        &self.matrix
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::random;

    #[test]
    fn cross_products_are_the_upper_half() {
        let (mut first, mut second) = (Squares::new(2, false), Squares::new(2, false));
        first.add(&mut [1.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0], 4);
        second.add(&mut [3.0, 0.0, 0.0, 5.0, 4.0, 0.0, 0.0, 6.0], 4);
        first.merge(second);
        assert_eq!(first.values(), [35.0, 0.0, 44.0, 56.0]);
    }

    #[test]
    fn a_triangle_has_the_cross_products_of_its_rows_however_many_columns_repeat() {
        const SIZE: usize = 40;
        let mut random = random();
        for (rows, copies) in [(4, 1), (12, 1), (12, 38), (136, 1), (136, 38)] {
            let [mut sums, mut triangle] = [false, true].map(|form| Squares::new(SIZE, form));
            for _ in 0..3 {
                let mut cell = |_| random.below(2001) as f64 / 1e3 - 1.0;
                let mut values = Vec::from_iter((0..rows).map(&mut cell)).repeat(copies);
                values.extend((copies * rows..SIZE * rows).map(cell));
                sums.add(&mut values.clone(), rows);
                let mut part = Squares::new(SIZE, true);
                part.add(&mut values, rows);
                triangle.merge(part);
            }
            let mut again = Squares::new(SIZE, false);
            again.add(&mut triangle.matrix, SIZE);
            let mut pairs = again.values().iter().zip(sums.values());
            assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-11), "{rows} rows, {copies} copies");
        }
    }
}
