//! Complex functions. Those of `num-complex` that overflow, cancel or ignore the sign of zero on a branch cut are
//! replaced, the inverse ones by Kahan's formulas.

use tfuse_ir::Unary;
use tfuse_tensor::Complex64;

pub(super) fn function(op: Unary) -> Option<fn(Complex64) -> Complex64> {
    Some(match op {
        Unary::Neg => |z| -z,
        Unary::Conj => |z| z.conj(),
        Unary::Sign => |z| if z == Complex64::ZERO { Complex64::ZERO } else { z / z.norm() },
        Unary::Sqrt => Complex64::sqrt,
        Unary::Rsqrt => |z| divide(Complex64::ONE, z.sqrt()),
        Unary::Exp => Complex64::exp,
        Unary::Expm1 => expm1,
        Unary::Log => Complex64::ln,
        Unary::Log1p => log1p,
        Unary::Sigmoid => sigmoid,
        Unary::Sin => Complex64::sin,
        Unary::Cos => Complex64::cos,
        Unary::Tan => |z| turned(tanh, z),
        Unary::Asin => asin,
        Unary::Acos => acos,
        Unary::Atan => |z| turned(atanh, z),
        Unary::Sinh => Complex64::sinh,
        Unary::Cosh => Complex64::cosh,
        Unary::Tanh => tanh,
        Unary::Asinh => |z| turned(asin, z),
        Unary::Acosh => acosh,
        Unary::Atanh => atanh,
        Unary::Abs | Unary::Floor | Unary::Ceil | Unary::Round | Unary::Erf | Unary::Erfc | Unary::Not => return None,
    })
}

/// Smith's method, which squares nothing and so does not overflow early.
pub(super) fn divide(a: Complex64, b: Complex64) -> Complex64 {
    if b.im == 0.0 {
        a / b.re
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        Complex64::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        Complex64::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.re * ratio + b.im)
    }
}

/// `function(i z) / i`, which turns a circular function into its hyperbolic twin and back.
fn turned(function: fn(Complex64) -> Complex64, z: Complex64) -> Complex64 {
    let image = function(Complex64::new(-z.im, z.re));
    Complex64::new(image.im, -image.re)
}

fn expm1(z: Complex64) -> Complex64 {
    let half_sine = (z.im / 2.0).sin();
    Complex64::new(z.re.exp_m1() * z.im.cos() - 2.0 * half_sine * half_sine, z.re.exp() * z.im.sin())
}

fn log1p(z: Complex64) -> Complex64 {
    if z.norm() < 0.5 {
        Complex64::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, (z + 1.0).arg())
    } else {
        (z + 1.0).ln()
    }
}

fn sigmoid(z: Complex64) -> Complex64 {
    if z.re < 0.0 { divide(z.exp(), z.exp() + 1.0) } else { divide(Complex64::ONE, (-z).exp() + 1.0) }
}

fn tanh(z: Complex64) -> Complex64 {
    let (real, imaginary) = (z.re.tanh(), z.im.tan());
    divide(Complex64::new(real, imaginary), Complex64::new(1.0, real * imaginary))
}

fn asin(z: Complex64) -> Complex64 {
    let (below, above) = ((-z + 1.0).sqrt(), (z + 1.0).sqrt());
    Complex64::new(z.re.atan2((below * above).re), libm::asinh((below.conj() * above).im))
}

fn acos(z: Complex64) -> Complex64 {
    let (below, above) = ((-z + 1.0).sqrt(), (z + 1.0).sqrt());
    Complex64::new(2.0 * below.re.atan2(above.re), libm::asinh((above.conj() * below).im))
}

fn acosh(z: Complex64) -> Complex64 {
    let (below, above) = ((z - 1.0).sqrt(), (z + 1.0).sqrt());
    Complex64::new(libm::asinh((below.conj() * above).re), 2.0 * below.im.atan2(above.re))
}

fn atanh(z: Complex64) -> Complex64 {
    (log1p(z) - log1p(-z)) / 2.0
}
