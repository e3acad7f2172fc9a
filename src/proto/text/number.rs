//! Scalars in protobuf text, to and from the bits that the wire format holds.

use std::io::Write;

use crate::proto::schema::Kind;

/// `None` if the token is no value of this kind.
pub fn parse(kind: Kind, is_negative: bool, token: &[u8]) -> Option<u64> {
    let integer = |least: i128, most: i128| {
        let magnitude = i128::from(unsigned(token)?);
        Some(if is_negative { -magnitude } else { magnitude }).filter(|value| (least..=most).contains(value))
    };
    let int32 = || integer(i32::MIN.into(), i32::MAX.into()).map(|value| value as u64);
    let int64 = || integer(i64::MIN.into(), i64::MAX.into()).map(|value| value as i64);
    let double = || float(token).map(|value| if is_negative { -value } else { value });
    match kind {
        Kind::Bool => match token {
            b"true" | b"True" | b"t" if !is_negative => Some(1),
            b"false" | b"False" | b"f" if !is_negative => Some(0),
            _ => integer(0, 1).map(|value| value as u64),
        },
        Kind::Enum(enumeration) => match enumeration.values.iter().find(|(name, _)| name.as_bytes() == token) {
            Some(&(_, number)) if !is_negative => Some(number as u64),
            _ => int32(),
        },
        Kind::Int32 => int32(),
        Kind::Int64 => int64().map(|value| value as u64),
        Kind::Sint64 => int64().map(|value| (value << 1 ^ value >> 63) as u64),
        Kind::Uint32 | Kind::Fixed32 => integer(0, u32::MAX.into()).map(|value| value as u64),
        Kind::Uint64 | Kind::Fixed64 => integer(0, u64::MAX.into()).map(|value| value as u64),
        // Like C++, by way of a double.
        Kind::Float => double().map(|value| u64::from((value as f32).to_bits())),
        Kind::Double => double().map(f64::to_bits),
        Kind::String | Kind::Bytes | Kind::Message(_) => None,
    }
}

fn unsigned(token: &[u8]) -> Option<u64> {
    let (radix, digits) = match token {
        [] => return None,
        [b'0', b'x' | b'X', digits @ ..] if !digits.is_empty() => (16, digits),
        [b'0', digits @ ..] => (8, digits),
        digits => (10, digits),
    };
    digits.iter().try_fold(0u64, |value, &digit| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    })
}

fn float(token: &[u8]) -> Option<f64> {
    let number = match token {
        [b'+' | b'-', ..] | [b'0', b'0'..=b'9', ..] => return None,
        [.., b'0'..=b'9' | b'.', b'f' | b'F'] => &token[..token.len() - 1],
        _ => token,
    };
    str::from_utf8(number).ok()?.parse().ok()
}

pub fn print(kind: Kind, bits: u64, out: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let text = match kind {
        Kind::Bool => ["false", "true"][usize::from(bits != 0)],
        Kind::Enum(enumeration) => match enumeration.values.iter().find(|&&(_, number)| number == bits as i32) {
            Some((name, _)) => name,
            None => digits.format(bits as i32),
        },
        Kind::Int32 => digits.format(bits as i32),
        Kind::Int64 => digits.format(bits as i64),
        Kind::Sint64 => digits.format((bits >> 1) as i64 ^ -((bits & 1) as i64)),
        Kind::Uint32 | Kind::Fixed32 => digits.format(bits as u32),
        Kind::Float => {
            let value = f32::from_bits(bits as u32);
            // C++ takes the range error that reading a subnormal raises for a failed round trip.
            return print_float(value.into(), [6, 9], |text| !value.is_subnormal() && text.parse() == Ok(value), out);
        }
        Kind::Double => {
            let value = f64::from_bits(bits);
            return print_float(value, [15, 17], |text| text.parse() == Ok(value), out);
        }
        Kind::Uint64 | Kind::Fixed64 | Kind::String | Kind::Bytes | Kind::Message(_) => digits.format(bits),
    };
    out.extend_from_slice(text.as_bytes());
}

/// C's `%g` with the shorter precision if that reads back, else with the longer.
fn print_float(value: f64, [short, long]: [usize; 2], reads_back: impl Fn(&str) -> bool, out: &mut Vec<u8>) {
    if !value.is_finite() {
        let text = if value.is_nan() { "nan" } else { ["inf", "-inf"][usize::from(value < 0.0)] };
        return out.extend_from_slice(text.as_bytes());
    }
    let (mut precision, mut text) = (short, format!("{value:.*e}", short - 1));
    if !reads_back(&text) {
        (precision, text) = (long, format!("{value:.*e}", long - 1));
    }
    let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
    let exponent: i32 = exponent.parse().expect("the exponent is a number");
    let mantissa = mantissa.trim_end_matches('0').trim_end_matches('.');
    let written = if exponent < -4 || exponent >= precision as i32 {
        write!(out, "{mantissa}e{exponent:+03}")
    } else {
        let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
        write!(out, "{value:.*}", (digits - 1 - exponent).max(0) as usize)
    };
    written.expect("writing to memory");
}
