//! Resource quantities, held exactly.
//!
//! The API server rounds every quantity in a resource list up to a thousandth, so thousandths lose nothing. The
//! published quantity crates compare through floating point, which cannot tell 16Gi from one byte more.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use smallvec::SmallVec;

use crate::model::{Map, Text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    milli: i128,
}

pub type Resources = Map<Quantity>;

/// Kubernetes caps a quantity at the largest 64-bit integer.
const MAX_MILLI: i128 = i64::MAX as i128 * 1000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 6] = ["k", "M", "G", "T", "P", "E"];

impl Quantity {
    pub fn plus(self, other: Self) -> Self {
        Self { milli: (self.milli + other.milli).min(MAX_MILLI) }
    }

    /// The number that the scheduler compares: millicores for `cpu`, and otherwise whole units, rounded up.
    pub fn amount(self, resource: &str) -> i64 {
        let amount = if resource == "cpu" { self.milli } else { (self.milli + 999).div_euclid(1000) };
        i64::try_from(amount.max(0)).unwrap_or(i64::MAX)
    }

    pub fn thousandths(self) -> i128 {
        self.milli
    }

    pub fn from_amount(resource: &str, amount: i64) -> Self {
        Self { milli: i128::from(amount) * if resource == "cpu" { 1 } else { 1000 } }
    }
}

impl Resources {
    /// Each as [`Quantity::amount`] gives it.
    pub fn amounts(&self) -> impl Iterator<Item = (Text, i64)> {
        self.iter().map(|(resource, quantity)| (resource.clone(), quantity.amount(resource)))
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    let rank = |table: [&str; 6]| (1..).zip(table).find(|(_, name)| *name == suffix).map(|(rank, _)| rank);
    match suffix {
        "" => Some((0, 0)),
        "m" => Some((0, -3)),
        "u" => Some((0, -6)),
        "n" => Some((0, -9)),
        _ => rank(BINARY)
            .map(|rank: u32| (10 * rank, 0))
            .or_else(|| rank(DECIMAL).map(|rank| (0, 3 * i64::from(rank))))
            .or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))),
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a quantity: write a number with an optional suffix, such as 500m, 2 or 1Gi")]
pub struct NotAQuantity;

impl FromStr for Quantity {
    type Err = NotAQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if number.is_empty() || fraction.contains('.') {
            return Err(NotAQuantity);
        }
        let (twos, tens) = scale(suffix).ok_or(NotAQuantity)?;

        // Long multiplication on the decimal digits, least significant first, so that no size overflows: the carry
        // stays below 10 * 2^60.
        let mut digits: SmallVec<[u8; 48]> =
            whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
        let mut carry = 0u64;
        for digit in &mut digits {
            carry += u64::from(*digit) << twos;
            *digit = (carry % 10) as u8;
            carry /= 10;
        }
        while carry > 0 {
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
        let shift = tens + 3 - fraction.len() as i64;
        let (dropped, kept) = digits.split_at(usize::try_from(-shift).unwrap_or(0).min(digits.len()));
        let zeros = std::iter::repeat_n(&0, shift.clamp(0, 30) as usize);
        let milli = kept.iter().rev().chain(zeros).fold(0, |sum, digit| (sum * 10 + i128::from(*digit)).min(MAX_MILLI));
        let milli = (milli + i128::from(dropped.iter().any(|digit| *digit != 0))).min(MAX_MILLI);
        Ok(Self { milli: if text.starts_with('-') { -milli } else { milli } })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.milli % 1000 != 0 {
            return write!(f, "{}m", self.milli);
        }
        let whole = self.milli / 1000;
        let units = |base: i128, names: [&'static str; 6]| (1..).map(move |power| base.pow(power)).zip(names);
        let exact = units(1024, BINARY).chain(units(1000, DECIMAL)).filter(|(unit, _)| whole != 0 && whole % unit == 0);
        let (unit, name) = exact.max().unwrap_or((1, ""));
        write!(f, "{}{name}", whole / unit)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrNumber;

        impl Visitor<'_> for TextOrNumber {
            type Value = Quantity;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a quantity")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(TextOrNumber)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact_and_round_up_to_a_thousandth() {
        for (text, milli) in [
            ("1", 1000),
            ("100m", 100),
            (".5", 500),
            ("+1.5Gi", 1_610_612_736_000),
            ("17179869185", 17_179_869_185_000),
            ("1e3", 1_000_000),
            ("12E-1", 1200),
            ("1E", 1_000_000_000_000_000_000_000),
            ("0.0001", 1),
            ("1500u", 2),
            ("1n", 1),
            ("0e999999", 0),
            ("1e-999999", 1),
            ("9999Ei", MAX_MILLI),
            ("-2k", -2_000_000),
        ] {
            assert_eq!(text.parse(), Ok(Quantity { milli }), "{text}");
        }
    }

    #[test]
    fn text_that_is_no_quantity_is_refused() {
        for text in ["", "Gi", "1GB", "1K", "1.2.3", "1 Gi", "1,5", "1e", "--1", "１"] {
            assert_eq!(text.parse::<Quantity>(), Err(NotAQuantity), "{text}");
        }
    }

    #[test]
    fn quantities_print_with_their_largest_exact_unit() {
        for (text, shown) in [("1024Mi", "1Gi"), ("1.5", "1500m"), ("2000000", "2M"), ("0", "0"), ("1001", "1001")] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), shown);
        }
    }
}
