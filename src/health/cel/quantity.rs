//! Kubernetes' `resource.Quantity`.
//!
//! The crates for it work by value alone. In Kubernetes, `isInteger` also depends on how a quantity was written: it is
//! false of `1000m` and of `1.5Gi`.

use std::cmp::Ordering;

use cel::objects::Opaque;

const NANO: i32 = -9;

/// `value` times ten to the power of `scale`.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    value: i128,
    scale: i32,
    /// Whether Kubernetes keeps it as a big decimal, which is never an integer.
    is_big: bool,
}

impl Quantity {
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (bits, exponent) = unit(suffix).filter(|_| !text.is_empty())?;
        let value = format!("0{whole}{fraction}").parse::<i128>().ok()?.checked_mul(1 << bits)?;
        let decimals = i32::try_from(fraction.len()).ok()?;
        let digits = i32::try_from(whole.trim_start_matches('0').len().max(1)).ok()? + decimals;
        let scale = i32::from(exponent) - decimals;
        let is_big = if bits > 0 { decimals > 0 || digits + bits * 3 / 10 > 14 } else { digits > 18 || scale < NANO };
        let mut quantity = Self { value, scale, is_big };
        if is_big {
            number.find(|it: char| it.is_ascii_digit())?;
            quantity = quantity.at_scale(NANO).map_or(quantity, |value| Self { value, scale: NANO, is_big });
        }
        if bits > 0 && quantity > Self::from(i64::MAX) {
            quantity = Self { is_big, ..i64::MAX.into() };
        }
        Some(if text.starts_with('-') { quantity.negated() } else { quantity })
    }

    /// The value in other units, rounded up. Only `parse` rounds, and before it applies the sign.
    fn at_scale(self, scale: i32) -> Option<i128> {
        let factor = 10_i128.checked_pow(self.scale.abs_diff(scale));
        match factor {
            _ if self.value == 0 => Some(0),
            _ if scale <= self.scale => self.value.checked_mul(factor?),
            Some(factor) => Some((self.value - 1) / factor + 1),
            None => Some(1),
        }
    }

    pub fn negated(self) -> Self {
        Self { value: self.value.saturating_neg(), ..self }
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let is_big = self.is_big || other.is_big;
        let scale = match (self.value, other.value) {
            (_, 0) if !is_big => self.scale,
            (0, _) if !is_big => other.scale,
            _ => self.scale.min(other.scale),
        };
        let value = self.at_scale(scale)?.checked_add(other.at_scale(scale)?)?;
        Some(Self { value, scale, is_big: is_big || i64::try_from(value).is_err() })
    }

    pub fn sign(self) -> Ordering {
        self.value.cmp(&0)
    }

    pub fn as_integer(self) -> Option<i64> {
        if self.is_big || self.scale < 0 { None } else { self.at_scale(0)?.try_into().ok() }
    }

    #[expect(clippy::cast_precision_loss, reason = "the result is approximate")]
    pub fn as_float(self) -> f64 {
        self.value as f64 * 10_f64.powi(self.scale)
    }
}

/// The powers of two and of ten that a suffix stands for.
fn unit(suffix: &str) -> Option<(i32, i16)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(name, at)| (name, (10 * at, 0)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let named = binary.chain(decimal.map(|(name, at)| (name, (0, 3 * at)))).find(|(name, _)| *name == suffix);
    named.map(|(_, powers)| powers).or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}

impl From<i64> for Quantity {
    fn from(value: i64) -> Self {
        Self { value: value.into(), scale: 0, is_big: false }
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.min(other.scale);
        // One that overflows at the other's scale is the further from zero.
        match (self.at_scale(scale), other.at_scale(scale)) {
            (Some(left), Some(right)) => left.cmp(&right),
            (None, _) => self.sign(),
            (_, None) => other.sign().reverse(),
        }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Quantity {}

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &'static str {
        "kubernetes.Quantity"
    }
}
