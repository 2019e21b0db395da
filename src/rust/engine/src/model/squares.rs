//! Reduces the rows of a least squares problem to a square matrix.

use nalgebra::DMatrix;

/// For the rows `A` seen so far, either `A'A` or an upper triangle `R` with `R'R = A'A`. The
/// first is several times faster; the second loses half as many digits to collinear columns.
pub struct Squares {
    matrix: DMatrix<f64>,
    triangular: bool,
}

impl Squares {
    pub fn new(columns: usize, triangular: bool) -> Self {
        Squares { matrix: DMatrix::zeros(columns, columns), triangular }
    }

    /// Adds `rows` rows, whose columns lie end to end in `values`.
    pub fn add(&mut self, values: &[f64], rows: usize) {
        let size = self.matrix.ncols();
        assert_eq!(values.len(), rows * size);
        if self.triangular {
            let mut stacked = Vec::with_capacity((size + rows) * size);
            let above = self.matrix.as_slice().chunks(size.max(1));
            for (above, below) in above.zip(values.chunks(rows.max(1))) {
                stacked.extend_from_slice(above);
                stacked.extend_from_slice(below);
            }
            if !stacked.is_empty() {
                self.matrix = DMatrix::from_vec(size + rows, size, stacked).qr().unpack_r();
            }
            return;
        }
        let (a, sums) = (values.as_ptr(), self.matrix.as_mut_ptr());
        let (stride, side) = (rows as isize, size as isize);
        // SAFETY: `values` has `rows` by `size` elements, as asserted, and `matrix` is `size` square.
        unsafe {
            matrixmultiply::dgemm(
                size, rows, size, 1.0, a, stride, 1, a, 1, stride, 1.0, sums, 1, side,
            );
        }
    }

    pub fn merge(&mut self, other: &Squares) {
        if self.triangular {
            self.add(other.values(), other.matrix.nrows());
        } else {
            self.matrix += &other.matrix;
        }
    }

    /// Column by column.
    pub fn values(&self) -> &[f64] {
        self.matrix.as_slice()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduced(triangular: bool) -> DMatrix<f64> {
        let (mut first, mut second) = (Squares::new(2, triangular), Squares::new(2, triangular));
        first.add(&[1.0, 2.0], 1);
        second.add(&[3.0, 5.0, 4.0, 6.0], 2);
        first.merge(&second);
        first.matrix
    }

    #[test]
    fn both_forms_hold_the_cross_products() {
        assert_eq!(reduced(false).as_slice(), [35.0, 44.0, 44.0, 56.0]);
        let triangle = reduced(true);
        assert!((triangle.transpose() * &triangle - reduced(false)).amax() < 1e-12);
    }
}
