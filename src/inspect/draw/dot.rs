//! Writes a drawing in Graphviz's DOT language.

use std::io::{self, Write};

use super::{Drawing, Style, shortened};

/// Graphviz refuses a string of more than 16,384 bytes, and a box that is wider than 65,535 points.
const LONGEST_LINE: usize = 300;

pub fn write(drawing: &Drawing, out: &mut impl Write) -> io::Result<()> {
    let caption: String = drawing.caption.iter().map(|line| escaped(line) + "\\l").collect();
    writeln!(out, "digraph {{\n  graph [label=\"{caption}\" labelloc=t labeljust=l fontname=monospace fontsize=10]")?;
    writeln!(
        out,
        "  node [shape=box fontname=monospace fontsize=11]\n  edge [color=\"#6e7781\" fontname=monospace fontsize=9]"
    )?;
    for (index, figure) in drawing.boxes.iter().enumerate() {
        let ((fill, stroke), name, detail) = (figure.style.colours(), escaped(&figure.name), escaped(&figure.detail));
        let style = if figure.style == Style::Scope { "filled,bold" } else { "filled,rounded" };
        writeln!(
            out,
            "  n{index} [label=\"{name}\\n{detail}\" style=\"{style}\" fillcolor=\"{fill}\" color=\"{stroke}\"]"
        )?;
    }
    for arrow in &drawing.arrows {
        let look =
            if arrow.is_control { "style=dashed".to_owned() } else { format!("label=\"{}\"", escaped(&arrow.label)) };
        writeln!(out, "  n{} -> n{} [{look}]", arrow.from, arrow.to)?;
    }
    writeln!(out, "}}")
}

/// Graphviz reads backslash escapes and HTML entities in a quoted label.
fn escaped(text: &str) -> String {
    shortened(text, LONGEST_LINE).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
