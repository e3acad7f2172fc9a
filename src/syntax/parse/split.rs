//! Gives the later part of a large text to a second thread: the last ops of one region, and the
//! appendix of location aliases that follows the module.
//!
//! Where that part starts is a guess. It counts only if the first thread arrives exactly there and
//! the second found no fault; otherwise the first reads on, and so reports every error itself.

use bytes::Bytes;
use memchr::memmem;

use super::Parser;
use super::alias::Aliases;
use crate::base::error::Result;
use crate::base::parallel;
use crate::ir::{Op, Renumbering, Type, Value};
use crate::syntax::lexer::Lexer;
use crate::syntax::name::Name;

/// A shorter part is read before a second thread has started.
const SHORTEST_PART: usize = 1 << 16;

const FUNCTION_LINE: &[u8] = b"\n  func.func ";

/// Byte offsets, each at the start of a token or at the end of the text.
#[derive(Clone, Copy)]
pub struct Split {
    text_start: usize,
    /// The first region that starts after this is the one to divide.
    pub region: usize,
    later_ops: Option<usize>,
    pub appendix: usize,
}

/// What the second thread has read.
struct LaterPart<'a> {
    parser: Parser<'a>,
    ops: Vec<Op>,
    after_ops: Option<Lexer<'a>>,
}

/// A use, in the later part, of a name that only the earlier part can have defined.
pub struct Borrowed<'a> {
    pub name: Name<'a>,
    pub number: usize,
    /// Stands in for the value, with the type that the text gives it.
    pub stand_in: Value,
}

/// An appendix that has been read, and waits for the end of the module.
pub struct Appendix<'a> {
    start: usize,
    aliases: Aliases<'a>,
    renumbering: Renumbering,
}

impl Split {
    pub fn of(text: &[u8], text_start: usize) -> Option<Self> {
        let appendix = appendix_start(text).filter(|&appendix| appendix > text_start).unwrap_or(text.len());
        // The appendix takes a little less time for its size.
        let middle = text_start + (text.len() - text_start) / 32 * 15;
        // An op that starts far from the middle is not worth the search.
        let near_middle = text.get(middle..appendix.min(middle + (1 << 18))).unwrap_or_default();
        let line = |start: &[u8]| {
            memmem::find(near_middle, start).map(|newline| Lexer::new(text, middle + newline).position())
        };
        let function = || Some((text_start, line(FUNCTION_LINE)?));
        // The second thread starts when the first graph opens, so the node must be in that one.
        let node = || {
            let (node, before) = (line(b"\n      %")?, &text[text_start..middle]);
            let graph = memmem::find(before, b"tf_executor.graph")?;
            memmem::find(&before[graph..], FUNCTION_LINE).is_none().then_some((text_start + graph, node))
        };
        let (region, later_ops) = function().or_else(node).unzip();
        let split = Self { text_start, region: region.unwrap_or(text_start), later_ops, appendix };
        (text.len() - later_ops.unwrap_or(appendix) > SHORTEST_PART).then_some(split)
    }
}

/// Where a run of lines that start with `#` ends the text.
fn appendix_start(text: &[u8]) -> Option<usize> {
    let last_line = memchr::memrchr(b'\n', text.trim_ascii_end()).filter(|&newline| text[newline + 1] == b'#')?;
    let module_end = memchr::memrchr_iter(b'}', &text[..last_line]).find(|&brace| text[..brace].ends_with(b"\n"))?;
    let line_end = module_end + memchr::memchr(b'\n', &text[module_end..])?;
    Some(Lexer::new(text, line_end).position())
}

impl<'a> Parser<'a> {
    /// Reads ops of the current region, and the later part meanwhile. Some ops may be left.
    pub(super) fn ops_in_two_parts(&mut self, split: Split, ops: &mut Vec<Op>) -> Result<()> {
        let (text, depth, module_start) = (self.text, self.depth, self.top_level_start);
        let (outcome, later) = parallel::join(
            || self.ops_before(split.later_ops.unwrap_or(usize::MAX), ops),
            || LaterPart::read(text, split, module_start, depth),
        );
        outcome?;
        let has_met = split.later_ops.is_none_or(|start| start == self.lexer.position());
        let Some(LaterPart { parser: other, ops: later_ops, after_ops }) = later.filter(|_| has_met) else {
            return Ok(());
        };
        let Some(lent) = self.lend_to(&other) else { return Ok(()) };
        let renumbering = self.module.append(other.module, &lent);
        // What was appended does no harm while it is in no region.
        let type_of = |value| self.module.type_of(value);
        if lent.iter().any(|&(stand_in, value)| type_of(renumbering.value(stand_in)) != type_of(value)) {
            return Ok(());
        }
        ops.extend(later_ops.into_iter().map(|op| renumbering.op(op)));
        self.lexer = after_ops.unwrap_or(self.lexer);
        self.appendix = Some(Appendix { start: split.appendix, aliases: other.aliases, renumbering });
        Ok(())
    }

    /// Each stand-in of `other` with the value that it stands for, if the names of both parts agree.
    fn lend_to(&self, other: &Self) -> Option<Vec<(Value, Value)>> {
        if self.scopes.has_early_use() || self.scopes.sees_any_name_of(&other.scopes) {
            return None;
        }
        let lend = |&Borrowed { name, number, stand_in }| Some((stand_in, self.scopes.get(name)?.get(number)?));
        other.borrowed.iter().flatten().map(lend).collect()
    }

    /// Gives `value` the type that its use is written with, if it is a stand-in.
    pub(super) fn type_stand_in(&mut self, value: Value, ty: Type) -> bool {
        let borrowed = self.borrowed.as_deref().unwrap_or_default();
        let is_stand_in = borrowed.binary_search_by_key(&value, |borrowed| borrowed.stand_in).is_ok();
        if is_stand_in {
            self.module.set_type(value, ty);
        }
        is_stand_in
    }

    /// Skips the appendix if it comes next and defines every location that is awaited.
    pub(super) fn adopt_appendix(&mut self) {
        let Some(Appendix { start, aliases, renumbering }) = self.appendix.take() else { return };
        if start == self.lexer.position() && self.fill_awaited(&aliases, |loc| renumbering.location(loc)) {
            self.lexer = Lexer::new(self.text, self.text.len());
        }
    }
}

impl<'a> LaterPart<'a> {
    fn read(text: &'a Bytes, split: Split, module_start: usize, depth: usize) -> Option<Self> {
        let nodes = super::expected_lines(&text[split.later_ops.unwrap_or(split.appendix)..split.appendix]);
        let aliases = super::expected_lines(&text[split.appendix..]);
        let (mut parser, mut ops) = (Parser::new(text, split.text_start, nodes), Vec::new());
        parser.reserve_locations(nodes, aliases, text.len() - split.appendix);
        // The part may use the aliases before the module.
        parser.top_level(&mut ops, module_start).ok().filter(|()| ops.is_empty())?;
        let mut after_ops = None;
        if let Some(start) = split.later_ops {
            (parser.lexer, parser.depth, parser.borrowed) = (Lexer::new(text, start), depth, Some(Vec::new()));
            // The first thread does not learn the names of these ops, so no op may follow them.
            parser.ops_before(split.appendix, &mut ops).ok().filter(|()| parser.lexer.sees("}"))?;
            (after_ops, parser.depth) = (Some(parser.lexer), 0);
        }
        parser.lexer = Lexer::new(text, split.appendix);
        while parser.lexer.sees("#") {
            parser.alias_definition().ok()?;
        }
        parser.aliases.finish(text).ok()?;
        parser.lexer.peek().is_none().then_some(Self { parser, ops, after_ops })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Module;
    use crate::syntax::{Style, print};

    /// Every kind of attribute, type and location that has parts, different in each function.
    fn function(index: usize) -> String {
        format!(
            r#"  func.func private @f{index}(%x: tensor<{index}xcomplex<f32>> {{k{index}}} loc(#early)) {{
    tf_executor.graph {{
      %y, %c = tf_executor.island wraps "tf.Op{index}"(%x) <{{p = array<i{bits}: 1>}}> {{a = [{index} : i16, 1.5 : f16, i{bits}], c = #shared, f = #tf_type.func<@g{index}, {{n = @a::@b{index}}}>, r = dense_resource<blob{index}> : tensor<1xi8>, s = sparse<[[0]], [{index}]> : tensor<9xi32>}} : (tensor<{index}xcomplex<f32>>) -> tensor<!tf_type.resource<tensor<{index}xi1>>> loc(#l{index})
      tf_executor.fetch %c : !tf_executor.control loc("inline{index}"("f":{index}:2))
    }}
    return
  }} loc(#early)
"#,
            bits = 8 << (index % 4)
        )
    }

    fn module(count: usize) -> String {
        let alias = |index| format!("#l{index} = loc(fused<{{n = {index}}}>[#early, callsite(\"n{index}\" at #op)])\n");
        let (functions, aliases): (String, String) = (0..count).map(|index| (function(index), alias(index))).collect();
        format!("#early = loc(\"e\")\n#shared = [i7]\nmodule {{\n{functions}}} loc(#op)\n#op = loc(\"Op:\")\n{aliases}")
    }

    fn printed(module: Result<Module>) -> std::result::Result<String, String> {
        let mut text = Vec::new();
        print(&module.map_err(|error| format!("{error:?}"))?, &Style::default(), &mut text).unwrap();
        Ok(String::from_utf8(text).unwrap())
    }

    /// The outcome, which must be that of reading on one thread.
    fn read(text: String) -> std::result::Result<String, String> {
        let text = Bytes::from(text);
        assert!(Split::of(&text, 0).is_some());
        let outcome = printed(super::super::parse(&text, 0));
        assert_eq!(outcome, printed(Parser::new(&text, 0, 0).whole()));
        outcome
    }

    #[test]
    fn the_second_thread_reads_the_later_functions_and_the_appendix() {
        let text = Bytes::from(module(300));
        let mut parser = Parser { split: Split::of(&text, 0), ..Parser::new(&text, 0, 0) };
        parser.top_level(&mut Vec::new(), text.len()).unwrap();
        // Two for each function that this parser read itself.
        assert!((300..400).contains(&parser.scopes.region_count()), "{}", parser.scopes.region_count());
        assert!(read(module(300)).unwrap().contains(r#"loc(fused<{n = 299 : i64}>["e", callsite("n299" at "Op:")])"#));
    }

    /// One long graph, with `late` near its end.
    fn graph(late: &str) -> String {
        let node = |index: usize| {
            let (operand, far) = (index - 1, index % 7 / 2);
            format!(
                "      %v{index}, %c{index} = tf_executor.island(%c{far}) wraps \"a.b\"(%v{operand}, %two#1) : (i{index}, i7) -> i{}\n",
                index + 1
            )
        };
        let first = r#"%v0, %c0 = tf_executor.island wraps "a.b"() : () -> i1
      %two:2, %k = tf_executor.island wraps "a.b"() : () -> (i6, i7)"#;
        let nodes: String = (1..2000).map(node).collect();
        format!(
            "module {{\n  func.func @main() {{\n    tf_executor.graph {{\n{first}\n{nodes}{late}\n}}\nreturn\n}}\n}}\n"
        )
    }

    #[test]
    fn the_later_nodes_of_a_graph_use_the_values_of_the_earlier() {
        let text = Bytes::from(graph(""));
        let mut parser = Parser { split: Split::of(&text, 0), ..Parser::new(&text, 0, 0) };
        parser.top_level(&mut Vec::new(), text.len()).unwrap();
        // Only stand-ins are values of no op, and the first thread has not read the later nodes again.
        assert!(parser.module.value_count() > 3 * 2000 + 1000 && parser.module.op_count() < 2 * 2000 + 10);
        for (late, printed) in [
            ("tf_executor.fetch %v5, %c6 : i6, !tf_executor.control", "-> i6"),
            ("%y:2 = tf_executor.island { tf_executor.yield %v8 : i9 } tf_executor.fetch %y : i9", ": i9\n    }"),
            ("%y:2 = tf_executor.Exit %v8 : i1", ": (i9) -> (i1,"),
        ] {
            assert!(read(graph(late)).unwrap().contains(printed), "{late}");
        }
        for (late, cause) in [
            ("\"a.b\"(%v8) : (i8) -> ()", "different type"),
            ("\"a.b\"(%two#2) : (i8) -> ()", "invalid result number"),
            ("\"a.b\"(%gone) : (i8) -> ()", "undeclared"),
            ("\"a.b\"(%y) : (i8) -> () %y = \"a.b\"() : () -> i8", "does not dominate"),
            ("%v8 = \"a.b\"() : () -> i8", "redefinition"),
            ("tf_executor.island { %v8 = \"a.b\"() : () -> i8 }", "redefinition"),
            ("func.func @f() { \"a.b\"(%v8) : (i9) -> () }", "undeclared"),
        ] {
            assert!(read(graph(late)).unwrap_err().contains(cause), "{late}");
        }
        assert!(read(graph("").replace("(%v7,", "(%v1990,")).unwrap_err().contains("does not dominate"));
    }

    #[test]
    fn a_wrong_guess_changes_nothing() {
        let text = module(300);
        for changed in [
            format!("{text}// no appendix"),
            format!("func.func private @before()\n{text}"),
            text.replace("module {\n", "module {\nmodule {\n").replace("} loc(#op)\n", "}\n} loc(#op)\n"),
            text.replace("module {\n", "").replace("} loc(#op)\n", "func.func @last() {\nreturn\n}\n"),
            text.replace("} loc(#op)\n", "} loc(#op)\n\"a.after\"() ({\n}) : () -> () loc(#l7)\n"),
            text.replace("  func.func private @f3(", "%v = \"a.b\"() : () -> i1\n  func.func private @f3(")
                .replace("  func.func private @f290(", "\"a.c\"(%v) : (i1) -> ()\n  func.func private @f290("),
        ] {
            assert!(read(changed).unwrap().contains("n299"));
        }
    }

    #[test]
    fn a_fault_in_either_part_is_reported_as_without_parts() {
        let text = module(300);
        let before = |name: &str, op: &str| {
            text.replace(&format!("func.func private {name}("), &format!("{op} func.func {name}("))
        };
        for (wrong, cause) in [
            (text.replace("#l7 =", "#m7 ="), "never defined"),
            (text.replace("#l290 =", "#m290 ="), "never defined"),
            (format!("#op = 1\n{text}"), "is no location"),
            (format!("#l7 = loc(unknown)\n{text}"), "defined twice"),
            (text.replace("Op290\"(%x)", "Op290\"(%z)"), "undeclared"),
            (before("@f290", "\"func.func\"(%z) ({}) : (i1) -> ()"), "undeclared"),
            (text.replace("Op290\"(", "Op290\"").replace("Op7\"(%x)", "Op7\"(%z)"), "undeclared"),
        ] {
            assert!(read(wrong).unwrap_err().contains(cause), "{cause}");
        }
    }
}
