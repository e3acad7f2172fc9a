//! Strings, files and summaries.

use std::sync::LazyLock;

use bytes::Bytes;
use regex_lite::Regex;

use super::Facet::{Code, Computes, ComputesAll, Is, Patterns};
use super::Family;
use super::elementwise::{broadcast, like_first, scalars_or_equal};
use crate::base::error::quoted;
use crate::primitives::{Outcome, Value, allocate};
use crate::proto::DataType;
use crate::semantics::Trait;
use crate::semantics::call::Call;
use crate::semantics::dims::{self, Step, Stop, UNKNOWN, conflict, known};
use crate::semantics::site::Site;
use crate::tensor::{Element, Tensor};

pub const OPS: Family = &[
    (
        Code(like_first),
        "AsString DecodeBase64 DecodeCompressed DecodeJSONExample EncodeBase64 RegexFullMatch RegexReplace
         StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringStrip StringToHashBucket
         StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper UnicodeScript UnicodeTranscode
         _TensorToHashBucketFast",
    ),
    (Code(scalars_or_equal), "StringJoin"),
    (Code(broadcast), "Substr"),
    (Patterns("[?] -> [?,2] [?] [2]"), "StringSplit StringSplitV2"),
    (Patterns("_ [n] -> [?] [n]"), "StringNGrams"),
    (Code(decode_unicode), "UnicodeDecode UnicodeDecodeWithOffsets"),
    (Patterns("[?] [n] -> [n-1]"), "UnicodeEncode"),
    (Patterns("s -> [..s,?]"), "DecodeRaw"),
    (Code(decode_padded), "DecodePaddedRaw"),
    (
        Patterns("-> []"),
        "ReadFile ShardedFilename ShardedFilespec SerializeTensor AudioSummary AudioSummaryV2 HistogramSummary
         ImageSummary MergeSummary ScalarSummary TensorSummary TensorSummaryV2 StatsAggregatorSummary",
    ),
    (Patterns("-> [?]"), "MatchingFiles"),
    (Computes(|call| Ok(joined(&call.list(0), &call.attr_bytes("separator")))), "StringJoin"),
    (Computes(joined_along_axes), "ReduceJoin"),
    (Computes(|call| changed(call, |text| Ok(without_blanks(text).to_vec()))), "StringStrip"),
    (Computes(|call| recased(call, str::to_lowercase, <[u8]>::to_ascii_lowercase)), "StringLower"),
    (Computes(|call| recased(call, str::to_uppercase, <[u8]>::to_ascii_uppercase)), "StringUpper"),
    (Computes(|call| measured(call, |text| Ok(boundaries(call, text).len() as i64 - 1))), "StringLength"),
    (Computes(bucket), "StringToHashBucketFast"),
    (Computes(matches), "RegexFullMatch StaticRegexFullMatch"),
    (Computes(replaced), "RegexReplace StaticRegexReplace"),
    (Computes(substrings), "Substr"),
    (ComputesAll(split), "StringSplit StringSplitV2"),
    (Computes(parsed), "StringToNumber"),
    (Computes(printed), "AsString"),
    (Computes(reinterpreted), "DecodeRaw"),
    (
        Is(Trait::NeedsValues),
        "AsString RegexFullMatch RegexReplace StaticRegexFullMatch StaticRegexReplace StringLength StringLower
         StringUpper StringStrip StringToHashBucketFast StringToNumber StringJoin ReduceJoin Substr StringSplit
         StringSplitV2 DecodeRaw",
    ),
];

fn decode_unicode(site: &mut Site) -> Step {
    site.set_from(1, [UNKNOWN])?;
    site.set(0, [dims::add(site.dims(0).map_or(UNKNOWN, dims::product), 1)])
}

fn decode_padded(site: &mut Site) -> Step {
    let (bytes, width) = (site.size_in(1), known(site.attr_dtype("out_type")?.size())? as i64);
    site.set(0, dims::chain([site.dims(0), Some(&[if bytes < 0 { UNKNOWN } else { bytes / width }])]))
}

/// Joins the strings at each place. A scalar goes with every place.
pub fn joined(parts: &[Value], separator: &[u8]) -> Value {
    let dims = parts.iter().map(Value::dims).max_by_key(|dims| dims.len()).unwrap_or_default();
    let rows = Value::stack(&Vec::from_iter(parts.iter().map(|part| part.clone().broadcast_to(dims))), dims.len());
    join_rows(&rows, separator, dims).unwrap_or_else(Value::failed)
}

/// Joins the strings of each row. `dims` is the shape of the rows.
fn join_rows(rows: &Value, separator: &[u8], dims: &[i64]) -> Outcome<Value> {
    let (strings, mut results) = (rows.array()?.elements::<Bytes>()?, allocate::<Bytes>(dims)?);
    drop(allocate::<u8>(&[strings.iter().map(|text| (text.len() + separator.len()) as i64).sum()])?);
    let length = strings.len().checked_div(results.len()).unwrap_or(0).max(1);
    for (result, row) in results.iter_mut().zip(strings.chunks(length)) {
        *result = row.join(separator).into();
    }
    Ok(Value::strings(dims, results))
}

fn joined_along_axes(call: &Call) -> Step<Value> {
    let x = call.value(0);
    let axes = call.axes(1, x.rank())?;
    let order = (0..x.rank()).filter(|axis| !axes.contains(axis)).chain(axes.iter().rev().copied());
    Ok(join_rows(&x.transpose(&Vec::from_iter(order)), &call.attr_bytes("separator"), call.shape()?)?)
}

fn changed(call: &Call, change: impl Fn(&[u8]) -> Step<Vec<u8>>) -> Step<Value> {
    Ok(Value::strings(
        call.shape()?,
        call.strings(0)?.iter().map(|text| change(text).map(Bytes::from)).collect::<Step<_>>()?,
    ))
}

fn measured(call: &Call, measure: impl Fn(&[u8]) -> Step<i64>) -> Step<Value> {
    Ok(Value::ints(
        call.dtype(),
        call.shape()?,
        call.strings(0)?.iter().map(|text| measure(text)).collect::<Step<_>>()?,
    ))
}

fn utf8(text: &[u8]) -> Step<&str> {
    str::from_utf8(text).map_err(|_| Stop::Conflict("a string is not UTF-8".to_owned()))
}

fn recased(call: &Call, unicode: fn(&str) -> String, ascii: fn(&[u8]) -> Vec<u8>) -> Step<Value> {
    changed(call, |text| Ok(if call.text("encoding").is_empty() { ascii(text) } else { unicode(utf8(text)?).into() }))
}

/// Where each byte or character starts, as the op's `unit` says, and where the last ends.
fn boundaries(call: &Call, text: &[u8]) -> Vec<usize> {
    let counts_bytes = call.text("unit") != "UTF8_CHAR";
    (0..=text.len()).filter(|&place| counts_bytes || text.get(place).is_none_or(|byte| byte & 0xC0 != 0x80)).collect()
}

fn bucket(call: &Call) -> Step<Value> {
    let buckets = known(u64::try_from(call.attr_int("num_buckets")?).ok().filter(|&count| count > 0))?;
    measured(call, |text| {
        // The crate's hash is not Google's for these lengths.
        if text.len() > 64 && text.len().is_multiple_of(64) {
            conflict!("the hash of a string of {} bytes is not computed", text.len());
        }
        Ok((farmhash::fingerprint64(text) % buckets) as i64)
    })
}

/// A setting that the op's static twin has as an attribute.
fn setting(call: &Call, key: &str, index: usize) -> Step<Bytes> {
    if call.op().starts_with("Static") { Ok(call.attr_bytes(key)) } else { known(call.strings(index)?.pop()) }
}

/// A regular expression as RE2 reads it, which is TensorFlow's library.
struct Pattern {
    regex: Regex,
    /// The letters that `regex` would treat in another way than RE2 does.
    doubtful: Vec<char>,
}

impl Pattern {
    fn new(pattern: &str) -> Step<Self> {
        static IGNORES_CASE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\(\?[msU]*i").expect("a valid pattern"));
        static HIGH_ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\x[{89a-fA-F]").expect("a valid pattern"));
        let mut doubtful = Vec::new();
        // RE2 folds the case of all letters, and this crate only that of ASCII's.
        if IGNORES_CASE.is_match(pattern) {
            if !pattern.is_ascii() || HIGH_ESCAPE.is_match(pattern) {
                conflict!("the pattern {} may ignore the case of letters outside ASCII", quoted(pattern));
            }
            // The long s and the Kelvin sign, which fold to s and k.
            doubtful.extend(['\u{17F}', '\u{212A}']);
        }
        // To RE2 the vertical tab is no space.
        if pattern.contains(r"\s") || pattern.contains(r"\S") {
            doubtful.push('\x0B');
        }
        Ok(Self { regex: regex(pattern)?, doubtful })
    }

    /// The text, if the pattern finds in it what RE2 does.
    fn subject<'a>(&self, text: &'a [u8]) -> Step<&'a str> {
        let text = utf8(text)?;
        match text.chars().find(|letter| self.doubtful.contains(letter)) {
            Some(letter) => conflict!("this pattern is not computed for a text with U+{:04X}", u32::from(letter)),
            None => Ok(text),
        }
    }
}

fn regex(pattern: &str) -> Step<Regex> {
    // To RE2 `\<` and `\>` are those letters.
    let (mut respelled, mut letters) = (String::new(), pattern.chars());
    while let Some(letter) = letters.next() {
        match (letter, if letter == '\\' { letters.next() } else { None }) {
            (_, Some(angle @ ('<' | '>'))) => respelled.push(angle),
            (_, escaped) => respelled.extend([letter].into_iter().chain(escaped)),
        }
    }
    Regex::new(&respelled)
        .map_err(|cause| Stop::Conflict(format!("the pattern {} is not computed: {cause}", quoted(pattern))))
}

fn matches(call: &Call) -> Step<Value> {
    let whole = Pattern::new(&format!(r"\A(?:{})\z", utf8(&setting(call, "pattern", 1)?)?))?;
    measured(call, |text| Ok(whole.regex.is_match(whole.subject(text)?).into()))
}

fn replaced(call: &Call) -> Step<Value> {
    let pattern = Pattern::new(utf8(&setting(call, "pattern", 1)?)?)?;
    let rewrite = respelled_rewrite(utf8(&setting(call, "rewrite", 2)?)?, pattern.regex.captures_len())?;
    let limit = usize::from(!call.flag("replace_global"));
    changed(call, |text| Ok(pattern.regex.replacen(pattern.subject(text)?, limit, &*rewrite).into_owned().into()))
}

/// RE2 writes a group as `\1`, and this crate as `${1}`. `groups` counts the whole match too.
fn respelled_rewrite(rewrite: &str, groups: usize) -> Step<String> {
    let (mut respelled, mut letters) = (String::new(), rewrite.chars());
    let is_group = |digit: char| digit.to_digit(10).is_some_and(|group| (group as usize) < groups);
    while let Some(letter) = letters.next() {
        match (letter, if letter == '\\' { letters.next() } else { None }) {
            ('\\', Some('\\')) => respelled.push('\\'),
            ('\\', Some(digit)) if is_group(digit) => respelled.extend(['$', '{', digit, '}']),
            ('\\', _) => conflict!("the rewrite {} has an escape that is no group of the pattern", quoted(rewrite)),
            ('$', _) => respelled.push_str("$$"),
            _ => respelled.push(letter),
        }
    }
    Ok(respelled)
}

fn substrings(call: &Call) -> Step<Value> {
    let [texts, starts, lengths] = Value::aligned(call.values());
    let (starts, lengths) = (starts.array()?.elements::<i64>()?, lengths.array()?.elements::<i64>()?);
    let part = |(text, (&start, &length)): (&Bytes, (&i64, &i64))| {
        let places = boundaries(call, text);
        let count = places.len() as i64 - 1;
        if !(-count..=count).contains(&start) {
            conflict!("position {start} is outside a string of length {count}");
        }
        let start = if start < 0 { start + count } else { start };
        let end = if length < 0 { count } else { start.saturating_add(length).min(count) };
        Ok(text.slice(places[start as usize]..places[end as usize]))
    };
    Ok(Value::strings(
        texts.dims(),
        texts.array()?.elements()?.iter().zip(starts.iter().zip(&*lengths)).map(part).collect::<Step<_>>()?,
    ))
}

/// As in C, which has the vertical tab too.
fn is_blank(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == 0x0B
}

fn after_blanks(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_blank(byte)).count()..]
}

fn without_blanks(text: &[u8]) -> &[u8] {
    after_blanks(&text[..text.len() - text.iter().rev().take_while(|byte| is_blank(byte)).count()])
}

fn words<'a>(call: &Call, text: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    if call.op() == "StringSplit" {
        let words = text
            .split(|byte| separator.contains(byte))
            .filter(|word| !word.is_empty() || !(call.flag("skip_empty") || text.is_empty()));
        return if separator.is_empty() { text.chunks(1).collect() } else { words.collect() };
    }
    let most = call.attr_int("maxsplit").ok().filter(|&most| most > 0);
    let (mut words, mut rest) = (Vec::new(), if separator.is_empty() { after_blanks(text) } else { text });
    while most.is_none_or(|most| (words.len() as i64) < most) {
        let Some(end) = (if separator.is_empty() {
            rest.iter().position(is_blank).or((!rest.is_empty()).then_some(rest.len()))
        } else {
            memchr::memmem::find(rest, separator)
        }) else {
            break;
        };
        words.push(&rest[..end]);
        rest = if separator.is_empty() { after_blanks(&rest[end..]) } else { &rest[end + separator.len()..] };
    }
    let is_cut_short = most == Some(words.len() as i64);
    words.extend(Some(rest).filter(|rest| !rest.is_empty() || !separator.is_empty() || is_cut_short));
    words
}

fn split(call: &Call) -> Step<Vec<Value>> {
    let (texts, separator) = (call.strings(0)?, known(call.strings(1)?.pop())?);
    let rows = Vec::from_iter(
        texts
            .iter()
            .map(|text| Vec::from_iter(words(call, text, &separator).into_iter().map(|word| text.slice_ref(word)))),
    );
    let [places, shape] = sparse_layout(&Vec::from_iter(rows.iter().map(Vec::len)));
    Ok(vec![places, Value::strings(&[rows.iter().map(Vec::len).sum::<usize>() as i64], rows.concat()), shape])
}

/// The indices and the dense shape of a sparse matrix whose rows have these lengths.
pub fn sparse_layout(lengths: &[usize]) -> [Value; 2] {
    let places = Vec::from_iter(
        (0..).zip(lengths).flat_map(|(row, &length)| (0..length as i64).flat_map(move |column| [row, column])),
    );
    let shape = [lengths.len(), lengths.iter().copied().max().unwrap_or(0)].map(|size| size as i64);
    [Value::ints(DataType::DtInt64, &[places.len() as i64 / 2, 2], places), Value::vector(DataType::DtInt64, shape)]
}

fn parsed(call: &Call) -> Step<Value> {
    let no_number = |text: &[u8]| {
        Stop::Conflict(format!("{} is no {}", quoted(&String::from_utf8_lossy(text)), call.dtype().name()))
    };
    match call.dtype() {
        DataType::DtInt32 => {
            measured(call, |text| utf8(text)?.trim().parse::<i32>().map(i64::from).map_err(|_| no_number(text)))
        }
        DataType::DtInt64 => measured(call, |text| utf8(text)?.trim().parse().map_err(|_| no_number(text))),
        DataType::DtFloat | DataType::DtDouble => {
            let number = |text: &Bytes| utf8(text)?.trim().parse().map_err(|_| no_number(text));
            Ok(Value::floats(call.dtype(), call.shape()?, call.strings(0)?.iter().map(number).collect::<Step<_>>()?))
        }
        dtype => conflict!("strings are not read as {}", dtype.name()),
    }
}

fn printed(call: &Call) -> Step<Value> {
    const WIDEST: i64 = 1 << 10;
    let (tensor, width) = (call.value(0).to_tensor()?, call.attr_int("width")?.clamp(0, WIDEST) as usize);
    let digits = usize::try_from(call.attr_int("precision")?.min(WIDEST)).unwrap_or(6);
    if call.flag("scientific") || call.flag("shortest") || !matches!(call.text("fill"), "" | " " | "0") {
        conflict!("only plain numbers, filled with spaces or zeros, are printed");
    }
    let print = |element: Element| {
        Ok(Bytes::from(match (element, call.text("fill") == "0") {
            (Element::Bool(value), _) => value.to_string(),
            (Element::Int(value), true) => format!("{value:0width$}"),
            (Element::Int(value), false) => format!("{value:width$}"),
            (Element::Float(value, _), true) if value.is_finite() => format!("{value:0width$.digits$}"),
            (Element::Float(value, _), _) => format!("{value:width$.digits$}").to_ascii_lowercase(),
            (Element::String(text), _) => " ".repeat(width.saturating_sub(text.len())) + utf8(text)?,
            (Element::Complex(..), _) => conflict!("complex numbers are not printed"),
        }))
    };
    Ok(Value::strings(tensor.shape(), tensor.elements().map(print).collect::<Step<_>>()?))
}

fn reinterpreted(call: &Call) -> Step<Value> {
    let (texts, size) = (call.strings(0)?, known(call.dtype().size())?);
    let length = texts.first().map_or(0, Bytes::len);
    if texts.iter().any(|text| text.len() != length) || !length.is_multiple_of(size) {
        conflict!("the strings must have one length, which is a multiple of {size}");
    }
    let mut bytes = texts.concat();
    let word_size =
        if matches!(call.dtype(), DataType::DtComplex64 | DataType::DtComplex128) { size / 2 } else { size };
    for word in bytes.chunks_mut(word_size).filter(|_| !call.flag("little_endian")) {
        word.reverse();
    }
    let tensor = Tensor::from_bytes(call.dtype(), [call.ranked(0)?, &[(length / size) as i64]].concat(), bytes);
    Ok(Value::of_tensor(&tensor.map_err(|error| error.message().to_owned())?))
}
