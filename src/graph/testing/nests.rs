//! Random nests of conditionals and loops, wired as TensorFlow's Python wires them.

use crate::base::random::Random;

struct Writer {
    random: Random,
    lines: Vec<String>,
}

/// The integers and the predicates that a block may read.
#[derive(Clone)]
struct Scope {
    values: Vec<String>,
    predicates: Vec<String>,
    /// The control input of nodes that have no other, with its `^`.
    pivot: String,
}

impl Writer {
    fn node(&mut self, scope: &str, definition: String) -> String {
        let name = format!("{scope}/n{}", self.lines.len());
        self.lines.push(format!("{name} = {definition}"));
        name
    }

    /// Returns two values.
    fn block(&mut self, mut scope: Scope, depth: usize) -> [String; 2] {
        for _ in 0..=self.random.below(3) {
            let [a, b] = [(); 2].map(|()| self.random.pick(&scope.values).clone());
            let number = self.random.below(7) as i32 - 3;
            let made = match self.random.below(if depth == 0 { 4 } else { 8 }) {
                0 => vec![self.node("c", format!("Const {number} {}", scope.pivot))],
                1 => vec![self.node("c", format!("Sub {a} {b} {}", scope.pivot))],
                2 => vec![self.node("c", format!("Add {a} {b} {}", scope.pivot))],
                3 => {
                    scope.predicates.push(self.node("c", format!("Less {a} {b} {}", scope.pivot)));
                    Vec::new()
                }
                4 => self.repeat(&scope, a, depth - 1),
                5 => self.choose(&scope, a, "_SwitchN 3", 3, depth - 1),
                _ => {
                    let predicate = self.random.pick(&scope.predicates).clone();
                    self.choose(&scope, predicate, "Switch", 2, depth - 1)
                }
            };
            scope.values.extend(made);
        }
        [scope.values.last().unwrap(), self.random.pick(&scope.values)]
            .map(|value| self.node("c", format!("Identity {value} {}", scope.pivot)))
    }

    /// The last few of each kind in `scope`, each passed through a node.
    fn capture(&mut self, scope: &Scope, definition: impl Fn(&String) -> String) -> [Vec<String>; 2] {
        [&scope.values, &scope.predicates].map(|all| {
            all[all.len().saturating_sub(2)..].iter().map(|value| self.node("c", definition(value))).collect()
        })
    }

    fn choose(&mut self, scope: &Scope, predicate: String, op: &str, count: usize, depth: usize) -> Vec<String> {
        // A scope that several conditionals share makes lifting cut them apart.
        let name = format!("cond{}", self.random.below(3));
        let pivots = self.node(&name, format!("{op} {predicate} {predicate} {}", scope.pivot));
        let copy = self.node(&name, format!("Identity {predicate} {}", scope.pivot));
        let captured = self.capture(scope, |value| format!("{op} {value} {copy}"));
        let mut results = [String::new(), String::new()];
        for port in 0..count {
            let pivot = format!("^{}", self.node(&name, format!("Identity {pivots}:{port}")));
            let [values, predicates] =
                captured.clone().map(|all| all.iter().map(|value| format!("{value}:{port}")).collect());
            for (result, value) in results.iter_mut().zip(self.block(Scope { values, predicates, pivot }, depth)) {
                *result = format!("{result} {value}");
            }
        }
        results.map(|inputs| self.node(&name, format!("Merge{inputs}"))).into()
    }

    /// Runs a block twice on `start`.
    fn repeat(&mut self, scope: &Scope, start: String, depth: usize) -> Vec<String> {
        let name = format!("loop{}", self.lines.len());
        let [mut values, predicates] = self.capture(scope, |value| format!("Invariant {value} @{name}"));
        let pivot = &scope.pivot;
        // With an effect here, the loop must be rotated.
        let read = *self.random.pick(&["Identity", "Identity", "Print"]);
        let head = format!(
            "#/zero = Const 0 {pivot}; #/i0 = Enter #/zero @#; #/v0 = Enter {start} @# {pivot}
             #/i = Merge #/i0 #/i2; #/v = Merge #/v0 #/v2; #/two = Const 2 ^#/i; #/seen = {read} #/i
             #/less = Less #/seen #/two
             #/go = LoopCond #/less; #/is = Switch #/seen #/go; #/vs = Switch #/v #/go; #/exit = Exit #/vs
             #/pivot = Identity #/is:1; #/one = Const 1 ^#/pivot; #/i1 = Add #/pivot #/one
             #/i2 = NextIteration #/i1; #/v1 = Identity #/vs:1"
        );
        self.lines.extend(head.replace('#', &name).split([';', '\n']).map(|line| line.trim().to_owned()));
        values.extend([format!("{name}/pivot"), format!("{name}/v1")]);
        let [next, _] = self.block(Scope { values, predicates, pivot: format!("^{name}/pivot") }, depth);
        self.lines.push(format!("{name}/v2 = NextIteration {next}"));
        vec![format!("{name}/exit")]
    }
}

/// Lines for [`super::notation::parse`] whose result is `y`.
pub fn nest(seed: u64, depth: usize) -> Vec<String> {
    let mut writer = Writer { random: Random::new(seed), lines: Vec::new() };
    let scope = Scope {
        values: vec!["one".into(), "x".into()],
        predicates: vec!["p".into(), "q".into()],
        pivot: String::new(),
    };
    let [a, b] = writer.block(scope, depth);
    writer.lines.push(format!("y = Add {a} {b}"));
    writer.lines
}
