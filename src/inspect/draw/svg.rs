//! Writes a drawing as SVG.

use std::io::Write;

use super::layout::{Layout, arrange};
use super::{Drawing, Style, printable, shortened};
use crate::base::error::Result;

const MARGIN: f64 = 12.0;
const BOX_HEIGHT: f64 = 34.0;
const ROW_HEIGHT: f64 = 60.0;
const NARROWEST: f64 = 24.0;
const LINE_HEIGHT: f64 = 16.0;

/// The advance of a monospace letter in names (12px), and in details and the caption (10px).
const NAME_LETTER: f64 = 7.25;
const DETAIL_LETTER: f64 = 6.05;

/// The letters on a line of a box. Its tooltip has the rest.
const LONGEST_NAME: usize = 34;
const LONGEST_DETAIL: usize = 64;
const LONGEST_LABEL: usize = 24;

pub fn write(drawing: &Drawing, out: &mut impl Write) -> Result<()> {
    let labels: Vec<_> = drawing
        .boxes
        .iter()
        .map(|figure| (shortened(&figure.name, LONGEST_NAME), shortened(&figure.detail, LONGEST_DETAIL)))
        .collect();
    let widths: Vec<_> = labels
        .iter()
        .map(|(name, detail)| (columns(name) * NAME_LETTER).max(columns(detail) * DETAIL_LETTER) + 16.0)
        .map(|width| width.max(NARROWEST))
        .collect();
    let layout = arrange(&widths, &drawing.arrows)?;
    let caption: Vec<_> = drawing.caption.iter().map(|line| shortened(line, 150)).collect();
    let inner_width = caption.iter().map(|line| columns(line) * DETAIL_LETTER).fold(layout.width, f64::max);
    let (left, top) = (MARGIN + (inner_width - layout.width) / 2.0, 2.0 * MARGIN + caption.len() as f64 * LINE_HEIGHT);
    let (width, height) = (inner_width + 2.0 * MARGIN, top + layout.rows as f64 * ROW_HEIGHT);
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" font-size="10">
<defs><marker id="tip" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="7" markerHeight="7" orient="auto-start-reverse"><path d="M0 1L8 4L0 7z" fill="#6e7781"/></marker></defs>
<rect width="100%" height="100%" fill="#ffffff"/>"##
    )?;
    for (index, line) in caption.iter().enumerate() {
        let y = MARGIN + 10.0 + index as f64 * LINE_HEIGHT;
        writeln!(out, r##"<text x="{MARGIN}" y="{y}" fill="#57606a">{}</text>"##, escaped(line))?;
    }
    writeln!(out, r#"<g transform="translate({left:.1} {top})" text-anchor="middle">"#)?;
    write_arrows(drawing, &layout, &widths, out)?;
    for (((figure, (name, detail)), spot), width) in drawing.boxes.iter().zip(&labels).zip(&layout.boxes).zip(&widths) {
        let ((fill, stroke), x, y) = (figure.style.colours(), spot.x, spot.row as f64 * ROW_HEIGHT);
        let (radius, pen) = if figure.style == Style::Scope { (3, 2) } else { (9, 1) };
        writeln!(
            out,
            r##"<g><title>{}&#10;{}</title><rect x="{:.1}" y="{y}" width="{width:.1}" height="{BOX_HEIGHT}" rx="{radius}" fill="{fill}" stroke="{stroke}" stroke-width="{pen}"/><text x="{x:.1}" y="{}" font-size="12" fill="#1f2328">{}</text><text x="{x:.1}" y="{}" fill="#57606a">{}</text></g>"##,
            escaped(&printable(&figure.name)),
            escaped(&printable(&figure.detail)),
            x - width / 2.0,
            y + 15.0,
            escaped(name),
            y + 28.0,
            escaped(detail),
        )?;
    }
    Ok(writeln!(out, "</g>\n</svg>")?)
}

fn write_arrows(drawing: &Drawing, layout: &Layout, widths: &[f64], out: &mut impl Write) -> Result<()> {
    for (arrow, route) in drawing.arrows.iter().zip(&layout.routes) {
        let points_up = layout.boxes[arrow.from].row > layout.boxes[arrow.to].row;
        let (upper, lower) = if points_up { (arrow.to, arrow.from) } else { (arrow.from, arrow.to) };
        // An arrow meets a box on the side that it comes from, and beside one that runs the other way.
        let beside = if points_up { 8.0 } else { 0.0 };
        let meeting = |index: usize, next: f64| {
            let (x, reach) = (layout.boxes[index].x, widths[index] / 2.0 - 10.0);
            x + ((next - x) / 3.0 + beside).clamp(-reach, reach)
        };
        let mut xs: Vec<f64> = route.iter().map(|spot| spot.x).collect();
        let last = xs.len() - 1;
        (xs[0], xs[last]) = (meeting(upper, xs[1]), meeting(lower, xs[last - 1]));
        write!(out, r#"<path d=""#)?;
        for (step, pair) in xs.windows(2).enumerate() {
            let start = route[step].row as f64 * ROW_HEIGHT + BOX_HEIGHT;
            let end = start + ROW_HEIGHT - BOX_HEIGHT;
            let (pen, middle, from, to) =
                (if step == 0 { 'M' } else { 'L' }, (start + end) / 2.0 - 3.0, pair[0], pair[1]);
            write!(out, "{pen}{from:.1} {start}C{from:.1} {middle} {to:.1} {} {to:.1} {end}", middle - 3.0)?;
        }
        let (tip, dashes) =
            (if points_up { "start" } else { "end" }, if arrow.is_control { r#" stroke-dasharray="4 3""# } else { "" });
        writeln!(out, r##"" fill="none" stroke="#6e7781" marker-{tip}="url(#tip)"{dashes}/>"##)?;
        if !arrow.label.is_empty() {
            let (x, y) =
                ((xs[0] + xs[1]) / 2.0 + 4.0, route[0].row as f64 * ROW_HEIGHT + (BOX_HEIGHT + ROW_HEIGHT) / 2.0);
            let label = escaped(&shortened(&arrow.label, LONGEST_LABEL));
            writeln!(
                out,
                r##"<text x="{x:.1}" y="{y}" font-size="8" text-anchor="start" fill="#6e7781">{label}</text>"##
            )?;
        }
    }
    Ok(())
}

/// East Asian letters take two columns.
fn columns(text: &str) -> f64 {
    text.chars().map(|letter| if letter >= '\u{2E80}' { 2.0 } else { 1.0 }).sum()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
