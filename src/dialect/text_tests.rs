use bytes::Bytes;

use super::{parse, print};
use crate::base::random::Random;
use crate::ir::FLOAT_TYPES;
use crate::syntax::{Locations, Style};

fn reprinted(text: &str, style: &Style) -> String {
    let text = Bytes::from(text.to_owned());
    let ir = parse(&text).unwrap_or_else(|error| panic!("{}", error.locate(&text)));
    let mut printed = Vec::new();
    print(&ir, style, &mut printed).unwrap();
    String::from_utf8(printed).unwrap()
}

fn random_tensor(random: &mut Random) -> String {
    let (name, format) = *random.pick(&FLOAT_TYPES);
    let mut numbers =
        |width: u32| (0..3).map(|_| format!("0x{:X}", random.bits() >> (64 - width))).collect::<Vec<_>>().join(", ");
    let (floats, integers) = (numbers(format.bits()), numbers(16));
    random
        .pick(&[
            format!("dense<[[{floats}], [{floats}]]> : tensor<2x3x{name}>"),
            format!("dense<[{integers}]> : tensor<3xi16>"),
            format!("sparse<[[0, 1], [2, 2], [1, 0]], [{integers}]> : tensor<3x3xui16>"),
            "dense<[(1.0, -2.0), (0.0, 0.5)]> : tensor<2xcomplex<f64>>".to_owned(),
            r#"dense<["a", "\00>"]> : tensor<2x!tf_type.string>"#.to_owned(),
            "dense<> : tensor<0x4xi1>".to_owned(),
        ])
        .clone()
}

fn random_attr(random: &mut Random, depth: usize) -> String {
    match random.below(if depth == 0 { 5 } else { 8 }) {
        0 => format!("{} : i64", random.bits() as i64),
        1 => format!("0x{:X} : f64", random.bits()),
        2 => format!("\"{}\"", random.list(6, |random| format!("\\{:02X}", random.bits() as u8)).concat()),
        3 => random_tensor(random),
        4 => random
            .pick(&[
                "unit",
                "true",
                "@f",
                "@\"a b\"::@c",
                "array<i32: 1, -2>",
                "#tf_type.shape<?x0>",
                "#tf_type.placeholder<\"T\">",
                "#other.attr<[a -> b]>",
                "tensor<*x!tf_type.resource<tensor<?xf32>, tensor<ui8>>>",
                "(i1) -> (() -> ())",
                "!other.type<\">\">",
            ])
            .to_string(),
        5 => format!("[{}]", random.list(3, |random| random_attr(random, depth - 1)).join(", ")),
        6 => format!("{{\"odd key\" = {}, b}}", random_attr(random, depth - 1)),
        _ => format!("#tf_type.func<@g, {{k = {}}}>", random_attr(random, depth - 1)),
    }
}

#[test]
fn parsing_what_was_printed_gives_the_same_attribute() {
    let mut random = Random::new(2);
    for _ in 0..1500 {
        let attr = random_attr(&mut random, 2);
        let printed = reprinted(&format!("module attributes {{a = [{attr}]}} {{}}"), &Style::default());
        // Attributes are interned, so in one module the two are equal if their ids are.
        let both = printed.replacen("{a = ", &format!("{{b = [{attr}], a = "), 1);
        let ir = parse(&Bytes::from(both.clone())).unwrap();
        assert_eq!(ir.attr(ir.root, "a"), ir.attr(ir.root, "b"), "{both}");
    }
}

#[test]
fn the_generic_form_reads_back_as_the_custom_one() {
    let custom = include_str!("../../testdata/translate/expected/control_flow.pbtxt.1");
    let style = Style { locations: Locations::Aliased, keep_types: false, ..Style::default() };
    assert_eq!(reprinted(custom, &style), custom);
    assert_eq!(reprinted(&reprinted(custom, &Style { generic: true, ..style.clone() }), &style), custom);
}

#[test]
fn a_long_appendix_of_locations_reads_as_a_short_one() {
    let ops: String = (0..2000).map(|index| format!("  \"a.b\"() : () -> () loc(#l{index})\n")).collect();
    let aliases: String =
        (0..2000).map(|index| format!("#l{index} = loc(fused[#op, callsite(\"n{index}\" at \"f\":1:2)])\n")).collect();
    let text = format!("module {{\n{ops}}}\n#op = loc(\"Op:\")\n{aliases}");
    let printed = reprinted(&text, &Style::default());
    assert!(printed.contains(r#"loc(fused["Op:", callsite("n1999" at "f":1:2)])"#));
    assert_eq!(printed, reprinted(&format!("{text}// no appendix"), &Style::default()));
    for (wrong, cause) in
        [(text.replace("#l7 =", "#m7 ="), "never defined"), (format!("#op = 1\n{text}"), "defined twice")]
    {
        assert!(parse(&Bytes::from(wrong)).unwrap_err().message().contains(cause));
    }
}

#[test]
fn a_function_has_names_of_its_own() {
    let define = |ty: &str| format!("%v1 = \"a.make\"() : () -> {ty}\n");
    let take = |ty: &str| format!("\"a.take\"(%v1) : ({ty}) -> ()\n");
    let function = |body: String| format!("func.func @f() {{\n{body}return\n}}\n");
    let outcome = |parts: &[String]| parse(&Bytes::from(parts.concat())).map(drop).map_err(|error| error.to_string());
    assert_eq!(outcome(&[define("i1"), function(define("i8") + &take("i8")), take("i1")]), Ok(()));
    for (parts, cause) in [
        ([define("i1"), function(take("i1"))], "undeclared"),
        ([function(define("i1")), function(take("i1"))], "undeclared"),
        ([function(define("i1")), take("i1")], "undeclared"),
        ([define("i1"), function(define("i8") + &define("i8"))], "redefinition"),
    ] {
        assert!(outcome(&parts).unwrap_err().contains(cause), "{parts:?}");
    }
}

#[test]
fn an_island_keeps_what_the_short_form_has_no_room_for() {
    let island = |end: &str| {
        let text = format!("%c = tf_executor.island wraps \"a.b\"() : () -> () loc(\"inner\") {end}");
        reprinted(&text, &Style::default())
    };
    assert!(island("").contains("wraps \"a.b\"() : () -> () loc(\"inner\")"));
    assert!(island("{key}").contains("tf_executor.yield loc(\"inner\")\n  } {key} loc(\"inner\")"));
    assert!(island("loc(\"outer\")").contains("tf_executor.yield loc(\"inner\")\n  } loc(\"outer\")"));
}

#[test]
fn text_that_only_starts_like_an_earlier_ops_is_read_afresh() {
    let ends = [
        r#"{a = "}"} : () -> i1"#,
        r#"{a = "}", b} : () -> i16"#,
        r#"{a = {}} : () -> !a.b<" loc(1">"#,
        r#"{a = {}, b} : () -> !a.b<" loc(2">"#,
    ];
    let text: String = ends.iter().chain(&ends).map(|end| format!("\"a.b\"() {end}\n")).collect();
    let printed = reprinted(&text, &Style::default());
    assert!(ends.iter().all(|end| printed.matches(&format!("{end}\n")).count() == 2), "{printed}");
}

#[test]
fn a_repeated_use_of_an_alias_counts_each_time() {
    let uses = |count| format!("#a = \"{}\"\n{}", "x".repeat(50_000), "\"a.b\"() {k = #a} : () -> ()\n".repeat(count));
    assert!(parse(&Bytes::from(uses(100))).is_ok());
    assert!(parse(&Bytes::from(uses(1000))).unwrap_err().message().contains("aliases expand to more than"));
}

#[test]
fn ops_of_equal_text_have_regions_of_their_own() {
    let op = "\"a.outer\"() ({ \"a.inner\"() : () -> () }) : () -> ()\n";
    assert_eq!(reprinted(&op.repeat(2), &Style::default()).matches("a.inner").count(), 2);
}
