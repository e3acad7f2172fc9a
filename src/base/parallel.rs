//! Work on several cores. It is divided by the input alone, so output never depends on the machine.

use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Work on fewer nodes is done before a second thread has started.
const FEWEST_NODES: usize = 1000;

/// `None` if no thread can start. All work then stays on the caller's.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| ThreadPoolBuilder::new().build().ok());

/// Runs the two at once.
pub fn join<A: Send, B: Send>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B + Send) -> (A, B) {
    match &*POOL {
        Some(pool) => pool.join(first, second),
        None => (first(), second()),
    }
}

#[allow(dead_code)]
/// Does `work` for each item, several at once. The results are in the items' order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    match if items.len() > 1 { POOL.as_ref() } else { None } {
        Some(pool) => pool.install(|| items.into_par_iter().map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}

/// Runs two jobs on this many nodes, at once if that pays.
pub fn join_for<A: Send, B: Send>(
    nodes: usize,
    here: impl FnOnce() -> A + Send,
    elsewhere: impl FnOnce() -> B + Send,
) -> (A, B) {
    if nodes < FEWEST_NODES { (here(), elsewhere()) } else { join(here, elsewhere) }
}

/// Where to cut `items` so that both parts have about as many nodes, if each is worth a thread.
pub fn middle<T>(items: &[T], nodes: impl Fn(&T) -> usize) -> Option<usize> {
    middle_after(0, items, nodes)
}

/// Like [`middle`], where the first part has `own` nodes besides.
fn middle_after<T>(own: usize, items: &[T], nodes: impl Fn(&T) -> usize) -> Option<usize> {
    let total = own + items.iter().map(&nodes).sum::<usize>();
    let mut before = own;
    let cut = items.iter().map(nodes).position(|count| {
        let is_past = 2 * before + count > total;
        before += if is_past { 0 } else { count };
        is_past
    })?;
    (before.min(total - before) >= FEWEST_NODES).then_some(cut)
}

/// Works on the earlier items here, which has `own` nodes besides, and on the later ones elsewhere if that pays.
pub fn halves<'a, T: Sync, A: Send, B: Send>(
    own: usize,
    items: &'a [T],
    nodes: impl Fn(&T) -> usize,
    here: impl FnOnce(&'a [T]) -> A + Send,
    elsewhere: impl FnOnce(&'a [T]) -> B + Send,
) -> (A, Option<B>) {
    match middle_after(own, items, nodes) {
        Some(cut) => join(|| here(&items[..cut]), || Some(elsewhere(&items[cut..]))),
        None => (here(items), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_large_parts_are_worth_a_cut() {
        let cut = |sizes: &[usize]| middle(sizes, |&size| size);
        assert_eq!(cut(&[1000, 1000, 900, 1100]), Some(2));
        assert_eq!(cut(&[9000, 600, 600]), Some(1));
        assert_eq!([cut(&[]), cut(&[9000]), cut(&[9000, 10]), cut(&[10, 9000]), cut(&[1; 1900])], [None; 5]);
        let cut_after = |own| middle_after(own, &[1000; 4], |&size| size);
        assert_eq!([0, 2000, 9000].map(cut_after), [Some(2), Some(1), Some(0)]);
    }
}
