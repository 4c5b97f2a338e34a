//! What an unquoted YAML scalar means to kubectl, whose parser follows YAML 1.1.

use serde_json::{Number, Value};

pub fn resolve(text: String) -> Value {
    match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Value::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Value::Bool(false),
        _ => number(&text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return None;
    }
    let plain = text.replace('_', "");
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(&plain);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if !digits.starts_with('+')
        && let Ok(whole) = u64::from_str_radix(digits, radix)
    {
        return Number::from_i128(i128::from(whole) * if plain.starts_with('-') { -1 } else { 1 });
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let float: f64 = plain.parse().ok()?;
    // kubectl goes on to write JSON, in which a whole float is an integer.
    if float.fract() == 0.0 && float.abs() < 9e18 { Some((float as i64).into()) } else { Number::from_f64(float) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        for (text, meaning) in [
            ("yes", json!(true)),
            ("n", json!(false)),
            ("yEs", json!("yEs")),
            ("~", json!(null)),
            ("0755", json!(493)),
            ("089", json!(89)),
            ("0x1F", json!(31)),
            ("1_000", json!(1000)),
            ("-3", json!(-3)),
            ("1e3", json!(1000)),
            (".5", json!(0.5)),
            ("1.2.3", json!("1.2.3")),
            ("500m", json!("500m")),
            ("1:30", json!("1:30")),
            ("2026-01-02", json!("2026-01-02")),
            ("-inf", json!("-inf")),
            ("1e999", json!("1e999")),
        ] {
            assert_eq!(super::resolve(text.to_owned()), meaning, "{text}");
        }
    }
}
