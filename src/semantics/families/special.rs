//! The values of transcendental functions. They have the shapes of elementwise ops.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI, TAU};

use super::Facet::{Combines, Computes, Is, Maps};
use super::Family;
use crate::primitives::{Unary, Value};
use crate::proto::DataType;
use crate::semantics::Trait;
use crate::semantics::call::Call;
use crate::semantics::dims::Step;

pub const OPS: Family = &[
    (Maps(|x| x.unary(Unary::Exp)), "Exp"),
    (Maps(|x| x.expm1()), "Expm1"),
    (Maps(|x| x.unary(Unary::Log)), "Log"),
    (Maps(|x| x.log1p()), "Log1p"),
    (Combines(|a, b| a.equal(0.0).select(0.0, &a * b.log())), "Xlogy"),
    (Combines(|a, b| a.equal(0.0).select(0.0, &a * b.log1p())), "Xlog1py"),
    (Maps(|x| x.sin()), "Sin"),
    (Maps(|x| x.cos()), "Cos"),
    (Maps(|x| x.widened(|x| x.sin() / x.cos())), "Tan"),
    (Maps(|x| x.widened(|x| x.atan2(cosine_of_arcsine(&x)))), "Asin"),
    (Maps(|x| x.widened(|x| cosine_of_arcsine(&x).atan2(x))), "Acos"),
    (Maps(|x| x.atan2(1.0)), "Atan"),
    (Combines(|a, b| a.atan2(b)), "Atan2"),
    (Maps(|x| x.widened(sinh)), "Sinh"),
    (Maps(|x| x.widened(|x| (&x - LN_2).exp() + (-LN_2 - x).exp())), "Cosh"),
    (Maps(|x| x.widened(asinh)), "Asinh"),
    (Maps(|x| x.widened(acosh)), "Acosh"),
    (Maps(|x| x.widened(|x| (x.log1p() - x.negated().log1p()) * 0.5)), "Atanh"),
    (Maps(|x| x.widened(erf)), "Erf"),
    (Maps(|x| x.widened(erfc)), "Erfc"),
    (Maps(|x| x.widened(lgamma)), "Lgamma"),
    (Maps(|x| x.widened(|x| x.equal(0.0).select(f64::NEG_INFINITY, digamma(x)))), "Digamma"),
    (Combines(zeta), "Zeta"),
    (Combines(polygamma), "Polygamma"),
    (Computes(|call| each(call, |[a, x]| incomplete_gamma(a, x)[0])), "Igamma"),
    (Computes(|call| each(call, |[a, x]| incomplete_gamma(a, x)[1])), "Igammac"),
    (Computes(|call| each(call, |[a, b, x]| incomplete_beta(a, b, x))), "Betainc"),
    (Is(Trait::NeedsValues), "Igamma Igammac Betainc"),
];

/// The Bernoulli numbers from the second on, without those that are zero.
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

/// Asymptotic series are exact to the last digit from here on. Recurrences lead there.
const SHIFT: u8 = 9;

/// The Chebyshev series of `erfc(x) exp(x²) / t` in `2t - 1`, where `t = 2 / (2 + x)`.
const SCALED_ERFC: [f64; 22] = [
    0.5770337386164698,
    0.35543692127049853,
    0.0650951588287866,
    3.6711423958367e-3,
    -1.1128447433527e-3,
    -1.607582991538e-4,
    3.27803157417e-5,
    5.4424416454e-6,
    -1.5154665557e-6,
    -1.429760821e-7,
    8.23460876e-8,
    -1.296285e-9,
    -4.1547222e-9,
    6.347055e-10,
    1.432077e-10,
    -6.16043e-11,
    2.0604e-12,
    3.571e-12,
    -8.594e-13,
    -6.17e-14,
    7.39e-14,
    -1.31e-14,
];

/// The coefficients start with the constant one.
fn polynomial(x: &Value, coefficients: impl DoubleEndedIterator<Item = f64>) -> Value {
    let mut falling = coefficients.rev();
    let highest = x.like(falling.next().unwrap_or_default());
    falling.fold(highest, |sum, coefficient| sum * x + coefficient)
}

fn cosine_of_arcsine(x: &Value) -> Value {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

fn sinh(x: Value) -> Value {
    let near_zero = (x.expm1() - x.negated().expm1()) * 0.5;
    x.abs().less(1.0).select(near_zero, (&x - LN_2).exp() - (-LN_2 - &x).exp())
}

/// From here on, adding 1 to a square changes nothing.
const LARGE: f64 = 1e9;

fn asinh(x: Value) -> Value {
    let size = x.abs();
    let plain = (&size + size.square() / ((size.square() + 1.0).sqrt() + 1.0)).log1p();
    x.sign() * size.greater(LARGE).select(size.log() + LN_2, plain)
}

fn acosh(x: Value) -> Value {
    let excess = &x - 1.0;
    x.greater(LARGE).select(x.log() + LN_2, (&excess + excess.sqrt() * (&x + 1.0).sqrt()).log1p())
}

fn erfc(x: Value) -> Value {
    let terms = if x.dtype() == DataType::DtDouble { SCALED_ERFC.len() } else { 11 };
    let t = 2.0 / (x.abs() + 2.0);
    // Clenshaw's recurrence.
    let twice = &t * 4.0 - 2.0;
    let step = |(last, before): (Value, Value), &coefficient: &f64| (&twice * &last - before + coefficient, last);
    let (last, before) = SCALED_ERFC[1..terms].iter().rev().fold((x.like(0.0), x.like(0.0)), step);
    let tail = (&twice * last * 0.5 - before + SCALED_ERFC[0]) * t * x.square().negated().exp();
    x.less(0.0).select(2.0 - &tail, tail.clone())
}

fn erf(x: Value) -> Value {
    let terms = if x.dtype() == DataType::DtDouble { 12 } else { 6 };
    let coefficient =
        |n: u8| FRAC_2_SQRT_PI * (1..=n).map(|k| -1.0 / f64::from(k)).product::<f64>() / f64::from(2 * n + 1);
    let taylor = polynomial(&x.square(), (0..terms).map(coefficient)) * &x;
    x.abs().less(0.5).select(taylor, x.sign() * (1.0 - erfc(x.abs())))
}

/// The sum of `term(x + k)` for the steps that lead to [`SHIFT`].
fn steps(x: &Value, term: impl Fn(Value) -> Value) -> Value {
    (1..SHIFT).fold(term(x.clone()), |sum, step| sum + term(x + f64::from(step)))
}

/// The sum of `B(2k) weight(2k) / z^(2k - 2)`.
fn bernoulli_series(z: &Value, weight: impl Fn(f64) -> f64) -> Value {
    let coefficients = BERNOULLI.iter().enumerate().map(|(index, number)| number * weight(2.0 * index as f64 + 2.0));
    polynomial(&(1.0 / z.square()), coefficients)
}

/// The angle of `x` half turns, less whole ones.
fn half_turns(x: &Value) -> Value {
    (x - x.round()) * PI
}

fn lgamma(x: Value) -> Value {
    let is_reflected = x.less(0.5);
    let right = is_reflected.select(1.0 - &x, x.clone());
    let z = &right + f64::from(SHIFT);
    let stirling = (&z - 0.5) * z.log() - &z + 0.5 * TAU.ln() + bernoulli_series(&z, |k| 1.0 / (k * (k - 1.0))) / &z;
    let plain = (right.equal(1.0) | right.equal(2.0)).select(0.0, stirling - steps(&right, |factor| factor.log()));
    let reflected = PI.ln() - half_turns(&x).sin().abs().log() - &plain;
    x.abs().equal(f64::INFINITY).select(f64::INFINITY, is_reflected.select(reflected, plain))
}

fn is_pole(x: &Value) -> Value {
    x.at_most(0.0) & x.equal(x.floor())
}

fn digamma(x: Value) -> Value {
    let is_reflected = x.less(0.0);
    let right = is_reflected.select(1.0 - &x, x.clone());
    let z = &right + f64::from(SHIFT);
    let plain = z.log() - 0.5 / &z - bernoulli_series(&z, f64::recip) / z.square() - steps(&right, |term| 1.0 / term);
    let angle = half_turns(&x);
    is_pole(&x).select(f64::NAN, is_reflected.select(&plain - angle.cos() / angle.sin() * PI, plain.clone()))
}

/// Hurwitz's, by the formula of Euler and Maclaurin.
fn zeta(s: Value, q: Value) -> Value {
    let z = &q + f64::from(SHIFT);
    let power = z.pow(s.negated());
    let mut sum = steps(&q, |term| term.pow(s.negated())) + &power * (&z / (&s - 1.0) + 0.5);
    let mut term = power * &s / &z * 0.5;
    for (k, number) in (2u8..).step_by(2).map(f64::from).zip(BERNOULLI) {
        sum = sum + &term * number;
        term = term * (&s + (k - 1.0)) * (&s + k) / z.square() / ((k + 1.0) * (k + 2.0));
    }
    let is_even = (&s % 2.0).equal(0.0);
    let at_pole = is_even.select(f64::INFINITY, s.like(f64::NAN));
    s.equal(1.0).select(f64::INFINITY, s.less(1.0).select(f64::NAN, is_pole(&q).select(at_pole, sum)))
}

fn polygamma(n: Value, x: Value) -> Value {
    let sign = (&n % 2.0) * 2.0 - 1.0;
    let higher = sign * lgamma(&n + 1.0).exp() * zeta(&n + 1.0, x.clone());
    (n.less(0.0) | n.not_equal(n.floor())).select(f64::NAN, n.equal(0.0).select(digamma(x), higher))
}

/// For a function that takes as many steps as its arguments need.
fn each<const N: usize>(call: &Call, function: impl Fn([f64; N]) -> f64) -> Step<Value> {
    let inputs = Value::aligned(call.values::<N>());
    let columns = inputs.iter().map(|input| input.array()?.to_doubles()).collect::<Result<Vec<_>, _>>()?;
    let results = (0..columns[0].len()).map(|row| function(std::array::from_fn(|column| columns[column][row])));
    Ok(Value::floats(call.dtype(), inputs[0].dims(), results.collect()))
}

/// Of a positive number.
fn ln_gamma(x: f64) -> f64 {
    let z = x + f64::from(SHIFT);
    let series = (1..).zip(BERNOULLI).map(|(k, number)| number / f64::from(2 * k * (2 * k - 1)) / z.powi(2 * k - 1));
    (z - 0.5) * z.ln() - z + 0.5 * TAU.ln() + series.sum::<f64>()
        - (0..SHIFT).map(|step| (x + f64::from(step)).ln()).sum::<f64>()
}

const MOST_TERMS: u32 = 100_000;

/// `first + a(1) / (b(1) + a(2) / (b(2) + ...))`, by Lentz's method. `term` gives `[a(n), b(n)]`.
fn continued_fraction(first: f64, term: impl Fn(f64) -> [f64; 2]) -> f64 {
    let nonzero = |number: f64| if number == 0.0 { 1e-300 } else { number };
    let (mut value, mut above, mut below) = (nonzero(first), nonzero(first), 0.0);
    for [a, b] in (1..MOST_TERMS).map(|n| term(n.into())) {
        (above, below) = (nonzero(b + a / above), nonzero(b + a * below).recip());
        value *= above * below;
        if (above * below - 1.0).abs() < f64::EPSILON || value.is_nan() {
            break;
        }
    }
    value
}

/// The lower and the upper regularized function, which add up to 1.
fn incomplete_gamma(a: f64, x: f64) -> [f64; 2] {
    if x == 0.0 && a > 0.0 {
        return [0.0, 1.0];
    }
    if !(a > 0.0 && x > 0.0) {
        return [f64::NAN; 2];
    }
    let factor = (a * x.ln() - x - ln_gamma(a)).exp();
    if x < a + 1.0 {
        let terms = (1..MOST_TERMS).scan(1.0, |term, n| {
            *term *= x / (a + f64::from(n));
            Some(*term)
        });
        let lower = factor / a * (1.0 + terms.take_while(|&term| term > f64::EPSILON).sum::<f64>());
        return [lower, 1.0 - lower];
    }
    let upper = if x.is_infinite() {
        0.0
    } else {
        factor / continued_fraction(x + 1.0 - a, |n| [n * (a - n), x + 2.0 * n + 1.0 - a])
    };
    [1.0 - upper, upper]
}

fn incomplete_beta(a: f64, b: f64, x: f64) -> f64 {
    if !(a > 0.0 && b > 0.0 && (0.0..=1.0).contains(&x)) {
        return f64::NAN;
    }
    let direct = |a: f64, b: f64, x: f64| {
        let factor = (a * x.ln() + b * (-x).ln_1p() + ln_gamma(a + b) - ln_gamma(a) - ln_gamma(b)).exp();
        let term = |n: f64| {
            let m = (n / 2.0).floor();
            let above = if n % 2.0 == 0.0 { m * (b - m) } else { -(a + m) * (a + b + m) };
            [above * x / ((a + n - 1.0) * (a + n)), 1.0]
        };
        factor / a / continued_fraction(1.0, term)
    };
    // The fraction converges quickly on one side of the mean.
    if x < (a + 1.0) / (a + b + 2.0) { direct(a, b, x) } else { 1.0 - direct(b, a, 1.0 - x) }
}
