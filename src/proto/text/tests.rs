use prost::Message;

use super::*;
use crate::base::random::Random;
use crate::proto::schema::{ATTR_VALUE, META_GRAPH_DEF, NODE_DEF, TENSOR_PROTO};
use crate::proto::{AttrValue, MetaGraphDef, NodeDef, TensorProto};

fn reprinted(text: &str) -> String {
    one_line(&ATTR_VALUE, &parse_embedded::<AttrValue>(&ATTR_VALUE, text.as_bytes()).unwrap()).unwrap()
}

fn refusal(text: &str) -> String {
    parse(&NODE_DEF, text.as_bytes()).unwrap_err().locate(text.as_bytes()).to_string()
}

#[test]
fn reads_every_spelling_of_the_specification() {
    assert_eq!(reprinted("list: < i: [1, - 0x10, 017], i: 2; b: [t, False, 1] >"), {
        "list { i: 1 i: -16 i: 15 i: 2 b: true b: false b: true }"
    });
    assert_eq!(reprinted("list { f: [1f, -inf, .5, 1e3, NaN, Infinity] } # note"), {
        "list { f: 1 f: -inf f: 0.5 f: 1000 f: nan f: inf }"
    });
    assert_eq!(reprinted("list { type: [1, DT_HALF, 77] shape [{}, <dim {size: 2}>] }"), {
        "list { type: DT_FLOAT type: DT_HALF type: 77 shape { } shape { dim { size: 2 } } }"
    });
    assert_eq!(reprinted(r#"s: 'a"' "\a\x7\0\18\?\u00e9\U0001F600\ud83d\ude00""#), {
        r#"s: "a\"\007\007\000\0018?\303\251\360\237\230\200\360\237\230\200""#
    });
}

#[test]
fn prints_floats_as_cpp_does() {
    assert_eq!(reprinted("list { f: [0.1, 1e-5, 123456.7, 1e6, 16777216, -0, 3.4028235e38, 1e-45] }"), {
        "list { f: 0.1 f: 1e-05 f: 123456.703 f: 1e+06 f: 16777216 f: -0 f: 3.40282347e+38 f: 1.40129846e-45 }"
    });
}

#[test]
fn reads_an_expanded_any() {
    let text = r#"meta_info_def { any_info { [type.googleapis.com/tensorflow.VersionDef] { producer: 5 } } }"#;
    let meta: MetaGraphDef = parse_embedded(&META_GRAPH_DEF, text.as_bytes()).unwrap();
    assert_eq!(meta.meta_info_def.unwrap().any_info.unwrap().value[..], [8, 5]);
}

#[test]
fn a_map_entry_shows_a_default_value() {
    let node: NodeDef = parse_embedded(&NODE_DEF, b"attr { key: 'a' }").unwrap();
    assert_eq!(one_line(&NODE_DEF, &node).unwrap(), r#"attr { key: "a" value { } }"#);
}

#[test]
fn errors_give_the_place_and_the_cause() {
    assert_eq!(refusal("name: 'a'\n  inptu: 'b'"), "2:3: NodeDef has no field 'inptu'");
    assert_eq!(refusal("name: 'a' name: 'b'"), "1:11: 'name': NodeDef already has this field");
    assert_eq!(refusal("name: 'a\n'"), "1:7: this string does not end on its line");
    assert_eq!(refusal("attr { value { i: 1 f: 2 } }"), "1:21: 'f': AttrValue already has a value");
    assert_eq!(refusal("attr { value { i: 1.5 } }"), "1:19: expected a 64-bit integer for 'i', found '1.5'");
    assert_eq!(refusal("attr {"), "1:7: expected a field of NodeDef.AttrEntry, found the end of the text");
    assert!(refusal(&format!("experimental_type {{{}", "args {".repeat(9999))).ends_with("nest more than 100 deep"));
}

#[test]
fn parsing_what_was_printed_is_the_identity() {
    let mut random = Random::new(1);
    for _ in 0..300 {
        let tensor = TensorProto {
            dtype: random.below(40) as i32,
            tensor_content: random.list(600, |r| r.bits() as u8).into(),
            float_val: random
                .list(9, |r| f32::from_bits(r.bits() as u32))
                .into_iter()
                .filter(|v| !v.is_nan())
                .collect(),
            double_val: random.list(9, |r| f64::from_bits(r.bits())).into_iter().filter(|v| !v.is_nan()).collect(),
            int_val: random.list(5, |r| r.bits() as i32),
            uint64_val: random.list(5, Random::bits),
            string_val: random.list(3, |r| r.list(9, |r| r.bits() as u8).into()),
            ..TensorProto::default()
        };
        let text = one_line(&TENSOR_PROTO, &tensor).unwrap();
        assert_eq!(parse(&TENSOR_PROTO, text.as_bytes()).unwrap(), tensor.encode_to_vec(), "{text}");
    }
}

#[test]
fn a_long_literal_is_read_whole_wherever_its_runs_are_cut() {
    let spellings: [(&str, &[u8]); 7] = [
        (r"\303", b"\xC3"),
        (r"\\", b"\\"),
        (r#"\""#, b"\""),
        (r"\7x", b"\x07x"),
        (r"\x4f", b"O"),
        (r"\ud83d\ude00", "\u{1F600}".as_bytes()),
        ("z", b"z"),
    ];
    let mut random = Random::new(2);
    let mixed = Vec::from_iter((0..150_000).map(|_| spellings[random.below(spellings.len())]));
    let uniform = spellings.map(|spelling| vec![spelling; 450_001 / spelling.0.len()]);
    for pieces in uniform.into_iter().chain([mixed]) {
        let (literal, value): (String, Vec<&[u8]>) = pieces.into_iter().unzip();
        // On one line, the runs reach past the first literal into the second.
        let text = format!(r#"string_val: "{literal}" string_val: "y{literal}""#);
        let tensor: TensorProto = parse_embedded(&TENSOR_PROTO, text.as_bytes()).unwrap();
        assert!(tensor.string_val == [value.concat(), [b"y", &value.concat()[..]].concat()], "{}", &literal[..20]);
    }
}

#[test]
fn the_first_error_in_a_long_literal_has_its_place() {
    let run = r"\303".repeat(100_000);
    assert_eq!(refusal(&format!(r"name: '{run}\q{run}\777'")), "1:400008: unknown escape in a string");
    assert_eq!(refusal(&format!("name: '{run}\n{run}'")), "1:7: this string does not end on its line");
    assert_eq!(refusal(&format!("name: '{run}")), "1:7: this string does not end on its line");
}
