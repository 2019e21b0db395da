//! The sums that a pass works out beside its least squares problem.

macro_rules! totals {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        #[derive(Default)]
        pub struct Totals {
            $($(#[$doc])* pub $field: f64,)*
        }

        impl Totals {
            pub fn merge(&mut self, other: &Totals) {
                $(self.$field += other.$field;)*
            }

            pub fn named(&self) -> Vec<(&'static str, f64)> {
                vec![$((stringify!($field), self.$field),)*]
            }
        }
    };
}

totals! {
    deviance,
    /// Not zero if a linear predictor or a mean is out of bounds.
    invalid,
    rows,
    /// Rows whose weight is not zero.
    weighted_rows,
    weight,
    weighted_y,
    negative_weights,
    /// Rows whose response the family does not allow.
    bad_responses,
    /// Rows that should hold a count and do not.
    fractional,
    /// Rows of several trials.
    grouped,
    null_deviance,
    /// Squared working residuals, by the weights of the last round.
    pearson,
    log_likelihood,
    /// Rows whose mean is at a limit of its range, to rounding.
    extreme,
    /// Rows whose mean is near a limit, and was still racing toward it in the last round.
    receding,
}
