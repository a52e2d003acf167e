//! The curves by which resampling weighs pixels.

use serde::{Deserialize, Serialize};
use std::f32::consts::PI;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Filter {
    /// With this many lobes.
    Lanczos(u8),
    Gaussian,
    Box,
    Triangle,
    KeysCubic,
    MitchellCubic,
}

impl Filter {
    pub(super) fn radius(self) -> f32 {
        match self {
            Self::Lanczos(lobes) => lobes.into(),
            Self::Gaussian => 1.5,
            Self::Box | Self::Triangle => 1.0,
            Self::KeysCubic | Self::MitchellCubic => 2.0,
        }
    }

    /// The weight of a pixel at distance `x`.
    pub(super) fn weight(self, x: f32) -> f32 {
        let radius = self.radius();
        match self {
            _ if x >= radius => 0.0,
            Self::Lanczos(_) if x <= 1e-3 => 1.0,
            Self::Lanczos(_) => radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x),
            Self::Gaussian => (-2.0 * x * x).exp(),
            Self::Box if x == 0.5 => 0.5,
            Self::Box => f32::from(x < 0.5),
            Self::Triangle => 1.0 - x,
            Self::KeysCubic => cubic(-0.5, x),
            Self::MitchellCubic if x < 1.0 => (7.0 / 6.0 * x - 2.0) * x * x + 8.0 / 9.0,
            Self::MitchellCubic => ((-7.0 / 18.0 * x + 2.0) * x - 10.0 / 3.0) * x + 16.0 / 9.0,
        }
    }
}

/// Keys's cubic with the given slope at 1, for a distance from 0 to 2.
pub(super) fn cubic(slope: f64, x: f32) -> f32 {
    let x = f64::from(x);
    let weight = if x < 1.0 {
        ((slope + 2.0) * x - (slope + 3.0)) * x * x + 1.0
    } else {
        slope * (((x - 5.0) * x + 8.0) * x - 4.0)
    };
    weight as f32
}
