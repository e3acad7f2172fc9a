//! Lifts random nests of conditionals and loops.

use super::{INPUTS, lifted};
use crate::base::random::Random;
use crate::graph::testing::evaluate::run;
use crate::graph::testing::nests::nest;
use crate::graph::testing::notation::{assert_valid, parse, parse_unchecked};
use crate::graph::validate;
use crate::rewrite::lift::{has_control_flow, lift_control_flow};

#[test]
fn random_nests_keep_their_values() {
    let mut functions = 0;
    for seed in 0..120 {
        let original = parse(&nest(seed, 3).join("\n"));
        let graph = lifted(&original);
        for x in INPUTS {
            let expected = run(&original, "y", x);
            assert!(expected.value.is_some(), "seed {seed}");
            assert_eq!(run(&graph, "y", x).value, expected.value, "seed {seed}, x = {x}");
        }
        functions += graph.functions.len();
    }
    assert!(functions > 500, "{functions}");
}

#[test]
fn a_nest_with_stray_edges_is_refused_or_keeps_its_values() {
    let (mut refused, mut compared) = (0, 0);
    for seed in 0..600 {
        let (mut lines, mut random) = (nest(seed, 2), Random::new(!seed));
        for _ in 0..=random.below(3) {
            let to = random.below(lines.len());
            let from = lines[(to + 2).saturating_sub(random.below(16)).min(lines.len() - 1)]
                .split(' ')
                .next()
                .unwrap()
                .to_owned();
            let mut words: Vec<String> = lines[to].split_whitespace().map(str::to_owned).collect();
            let position = 3 + random.below(words.len() - 3);
            match random.below(3) {
                0 => words.push(format!("^{from}")),
                1 if words[2] == "Merge" && words.len() > 4 => drop(words.remove(position)),
                _ if words[position].contains('/') => words[position] = format!("{from}{}", random.pick(&["", ":1"])),
                _ => {}
            }
            lines[to] = words.join(" ");
        }
        let mut original = parse_unchecked(&lines.join("\n"));
        original.main.results.push(original.main.by_name()["y"].output(0));
        let mut graph = original.clone();
        if !validate(&original).is_empty() {
            continue;
        } else if lift_control_flow(&mut graph).is_err() {
            refused += 1;
            continue;
        }
        assert_valid(&graph);
        assert!(!graph.bodies().any(|(_, body)| has_control_flow(body)), "seed {seed}");
        // A loop with a variable that has no value fails, whether or not `y` needs that variable.
        let may_fail = graph.bodies().any(|(_, body)| body.nodes.iter().any(|node| node.op.name == "Assert"));
        for x in INPUTS {
            if let Some(expected) = run(&original, "y", x).value {
                let value = run(&graph, "y", x).value;
                assert!(value == Some(expected) || (value.is_none() && may_fail), "seed {seed}, x = {x}: {value:?}");
                compared += 1;
            }
        }
    }
    assert!(refused > 30 && compared > 500, "{refused} refused, {compared} compared");
}
