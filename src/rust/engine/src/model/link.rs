//! The link functions of R's stats package, kept as far from their limits as R keeps them.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use super::vector::{all, exp, ln};
use crate::error::{Error, Result};
use crate::spec::Spec;

const TINY: f64 = f64::EPSILON;
/// Where the normal distribution function reaches [`TINY`].
const PROBIT_LIMIT: f64 = 8.125_890_664_701_906;
const LOGIT_LIMIT: f64 = 30.0;

#[derive(Clone, Copy)]
pub enum Link {
    Identity,
    Log,
    Logit,
    Probit,
    Cauchit,
    Cloglog,
    Sqrt,
    Inverse,
    InverseSquare,
    Power(f64),
}

fn normal_below(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

fn normal_density(x: f64) -> f64 {
    (-0.5 * x * x).exp() / TAU.sqrt()
}

/// Newton's method on the logarithm of the lower tail, which is concave.
fn normal_quantile(p: f64) -> f64 {
    let tail = p.min(1.0 - p);
    let mut x = 1.0 - (-2.0 * tail.ln()).sqrt();
    for _ in 0..50 {
        let below = normal_below(x);
        let step = (below / tail).ln() * below / normal_density(x);
        x -= step;
        if step.abs() < 1e-9 || step.is_nan() {
            break;
        }
    }
    if p > 0.5 { -x } else { x }
}

#[inline(always)]
fn logistic(eta: f64) -> (f64, f64) {
    let beyond = eta.abs() > LOGIT_LIMIT;
    let limit = if eta < 0.0 { TINY } else { 1.0 / TINY };
    let odds = exp(eta);
    let odds = if beyond { limit } else { odds };
    let other = 1.0 / (1.0 + odds);
    (odds * other, if beyond { TINY } else { odds * other * other })
}

impl Link {
    pub fn parse(spec: &Spec) -> Result<Self> {
        Ok(match spec.get("link").str()? {
            "identity" => Link::Identity,
            "log" => Link::Log,
            "logit" => Link::Logit,
            "probit" => Link::Probit,
            "cauchit" => Link::Cauchit,
            "cloglog" => Link::Cloglog,
            "sqrt" => Link::Sqrt,
            "inverse" => Link::Inverse,
            "1/mu^2" => Link::InverseSquare,
            "power" => Link::Power(spec.get("lambda").number()?),
            other => return Err(Error::internal(format!("The engine has no link `{other}`."))),
        })
    }

    /// The linear predictor for a mean.
    #[inline(always)]
    fn eta(self, mu: f64) -> f64 {
        match self {
            Link::Identity => mu,
            Link::Log => ln(mu),
            Link::Logit => ln(mu / (1.0 - mu)),
            Link::Probit => normal_quantile(mu),
            Link::Cauchit => (PI * (mu - 0.5)).tan(),
            Link::Cloglog => (-(1.0 - mu).ln()).ln(),
            Link::Sqrt => mu.sqrt(),
            Link::Inverse => 1.0 / mu,
            Link::InverseSquare => 1.0 / (mu * mu),
            Link::Power(lambda) => mu.powf(lambda),
        }
    }

    /// The mean for a linear predictor, and its derivative.
    #[inline(always)]
    fn mean(self, eta: f64) -> (f64, f64) {
        match self {
            Link::Identity => (eta, 1.0),
            Link::Log => {
                let mu = exp(eta).max(TINY);
                (mu, mu)
            }
            Link::Logit => logistic(eta),
            Link::Probit => (
                normal_below(eta.clamp(-PROBIT_LIMIT, PROBIT_LIMIT)),
                normal_density(eta).max(TINY),
            ),
            Link::Cauchit => (
                (1_f64.atan2(-eta) / PI).clamp(TINY, 1.0 - TINY),
                (1.0 / (PI * (1.0 + eta * eta))).max(TINY),
            ),
            Link::Cloglog => {
                let hazard = eta.min(700.0).exp();
                (
                    (-(-hazard).exp_m1()).clamp(TINY, 1.0 - TINY),
                    (hazard * (-hazard).exp()).max(TINY),
                )
            }
            Link::Sqrt => (eta * eta, 2.0 * eta),
            Link::Inverse => (1.0 / eta, -1.0 / (eta * eta)),
            Link::InverseSquare => (1.0 / eta.sqrt(), -0.5 / (eta * eta.sqrt())),
            Link::Power(lambda) => {
                let mu = eta.powf(1.0 / lambda);
                (mu.max(TINY), (mu / (lambda * eta)).max(TINY))
            }
        }
    }

    /// Runs `work` with a constant for each common link, which lets its loops be vectorised.
    #[inline(always)]
    fn specialised(self, mut work: impl FnMut(Link)) {
        match self {
            Link::Identity => work(Link::Identity),
            Link::Log => work(Link::Log),
            Link::Logit => work(Link::Logit),
            other => work(other),
        }
    }

    /// Replaces means by their linear predictors.
    #[inline(always)]
    pub fn to_predictors(self, values: &mut [f64]) {
        self.specialised(
            #[inline(always)]
            |link| {
                for value in &mut *values {
                    *value = link.eta(*value);
                }
            },
        );
    }

    #[inline(always)]
    pub fn means(self, eta: &[f64], mu: &mut [f64], slope: &mut [f64]) {
        self.specialised(
            #[inline(always)]
            |link| {
                for ((mu, slope), &eta) in mu.iter_mut().zip(&mut *slope).zip(eta) {
                    (*mu, *slope) = link.mean(eta);
                }
            },
        );
    }

    #[inline(always)]
    pub fn accepts(self, eta: &[f64]) -> bool {
        all(eta, f64::is_finite)
            && match self {
                Link::Sqrt | Link::InverseSquare | Link::Power(_) => all(eta, |eta| eta > 0.0),
                Link::Inverse => all(eta, |eta| eta != 0.0),
                _ => true,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::Link::*;

    #[test]
    fn each_link_has_its_inverse_and_slope() {
        let links = [Identity, Log, Logit, Probit, Cauchit, Cloglog, Sqrt, Inverse, InverseSquare];
        for link in links.into_iter().chain([Power(0.3)]) {
            for mu in [0.01, 0.3, 0.6, 0.95] {
                let (back, slope) = link.mean(link.eta(mu));
                let numeric = 2e-7 / (link.eta(mu + 1e-7) - link.eta(mu - 1e-7));
                assert!((back - mu).abs() < 1e-13 && (slope / numeric - 1.0).abs() < 1e-6);
            }
        }
    }
}
