//! Gives the later part of a large text to a second thread: the module's last functions, and the
//! appendix of location aliases that follows the module.
//!
//! Where that part starts is a guess. It counts only if the first thread arrives exactly there and
//! the second found no fault; otherwise the first reads on, and so reports every error itself.

use bytes::Bytes;

use super::Parser;
use super::alias::Aliases;
use crate::error::Result;
use crate::ir::{Op, OpKind, Renumbering};
use crate::parallel;
use crate::syntax::lexer::Lexer;

/// A shorter part is read before a second thread has started.
const SHORTEST_PART: usize = 1 << 16;

/// Byte offsets, each at the start of a token or at the end of the text.
#[derive(Clone, Copy)]
pub struct Split {
    text_start: usize,
    functions: Option<usize>,
    pub appendix: usize,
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
        // A function that starts far from the middle is not worth the search.
        let near_middle = text.get(middle..appendix.min(middle + (1 << 20))).unwrap_or_default();
        let functions = memchr::memmem::find(near_middle, b"\n  func.func ").map(|newline| middle + newline + 3);
        (text.len() - functions.unwrap_or(appendix) > SHORTEST_PART).then_some(Self { text_start, functions, appendix })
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
    /// Reads ops of the module's region, and the later part meanwhile. Some ops may be left.
    pub(super) fn ops_in_two_parts(&mut self, split: Split, ops: &mut Vec<Op>) -> Result<()> {
        let (text, depth, module_start) = (self.text, self.depth, self.top_level_start);
        let (outcome, later) = parallel::join(
            || self.ops_before(split.functions.unwrap_or(usize::MAX), ops),
            || Self::later_part(text, split, module_start, depth),
        );
        outcome?;
        let has_met = split.functions.is_none_or(|start| start == self.lexer.position());
        let Some((other, functions, after_functions)) = later.filter(|_| has_met) else { return Ok(()) };
        let renumbering = self.module.append(other.module);
        ops.extend(functions.into_iter().map(|function| renumbering.op(function)));
        self.lexer = after_functions.unwrap_or(self.lexer);
        self.appendix = Some(Appendix { start: split.appendix, aliases: other.aliases, renumbering });
        Ok(())
    }

    /// The parser that read it, its functions, and the place after them.
    fn later_part(
        text: &'a Bytes,
        split: Split,
        module_start: usize,
        depth: usize,
    ) -> Option<(Self, Vec<Op>, Option<Lexer<'a>>)> {
        let nodes = super::expected_lines(&text[split.functions.unwrap_or(split.appendix)..split.appendix]);
        let aliases = super::expected_lines(&text[split.appendix..]);
        let (mut parser, mut ops) = (Self::new(text, split.text_start, nodes), Vec::new());
        parser.reserve_locations(nodes, aliases, text.len() - split.appendix);
        // The part may use the aliases before the module.
        parser.top_level(&mut ops, module_start).ok().filter(|()| ops.is_empty())?;
        let mut after_functions = None;
        if let Some(start) = split.functions {
            (parser.lexer, parser.depth) = (Lexer::new(text, start), depth);
            parser.ops_before(split.appendix, &mut ops).ok()?;
            (after_functions, parser.depth) = (Some(parser.lexer), 0);
        }
        parser.lexer = Lexer::new(text, split.appendix);
        while parser.lexer.sees("#") {
            parser.alias_definition().ok()?;
        }
        parser.scopes.finish().and(parser.aliases.finish(text)).ok()?;
        // Any other op could share values with the first part.
        let is_apart =
            ops.iter().all(|&op| parser.module[op].kind() == OpKind::Func && parser.module[op].results.is_empty());
        (is_apart && parser.lexer.peek().is_none()).then_some((parser, ops, after_functions))
    }

    /// Skips the appendix if it comes next and defines every location that is awaited.
    pub(super) fn adopt_appendix(&mut self) {
        let Some(Appendix { start, aliases, renumbering }) = self.appendix.take() else { return };
        if start == self.lexer.position() && self.fill_awaited(&aliases, |loc| renumbering.location(loc)) {
            self.lexer = Lexer::new(self.text, self.text.len());
        }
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
