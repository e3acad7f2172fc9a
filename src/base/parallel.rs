//! Work on several cores. It is divided by the input alone, so output never depends on the machine.

use std::cell::Cell;
use std::process;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Work on fewer nodes is done before a second thread has started.
const FEWEST_NODES: usize = 1000;

/// `None` if no thread can start. All work then stays on the caller's.
fn pool() -> Option<&'static ThreadPool> {
    static POOL: LazyLock<(u32, Option<ThreadPool>)> =
        LazyLock::new(|| (process::id(), ThreadPoolBuilder::new().build().ok()));
    // A forked process, such as a worker of Python's `multiprocessing`, has the pool without its threads.
    let (owner, pool) = &*POOL;
    pool.as_ref().filter(|_| *owner == process::id())
}

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which then hands nothing to other threads.
pub fn on_this_thread<R>(work: impl FnOnce() -> R) -> R {
    let was_alone = IS_ALONE.replace(true);
    let result = work();
    IS_ALONE.set(was_alone);
    result
}

/// Does `work` for each item, several at once. The results are in the items' order.
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    match if items.len() > 1 && !IS_ALONE.get() { pool() } else { None } {
        Some(pool) => pool.install(|| items.into_par_iter().map(work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}

/// Like [`map`] for items that have this many nodes in all, and on one thread unless more pay.
pub fn map_for<T: Send, R: Send>(nodes: usize, items: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    if nodes < 2 * FEWEST_NODES { items.into_iter().map(work).collect() } else { map(items, work) }
}

/// Checks each item, and returns the error of the first that fails. Other threads help with a long row.
#[inline]
pub fn check_each<T: Copy + Sync, E: Send>(
    mut items: impl Iterator<Item = T>,
    check: impl Fn(T) -> Result<(), E> + Sync,
) -> Result<(), E> {
    items.by_ref().take(FEWEST_NODES).try_for_each(&check)?;
    let Some(next) = items.next() else { return Ok(()) };
    let rest = Vec::from_iter([next].into_iter().chain(items));
    map(rest.chunks(FEWEST_NODES).collect(), |chunk| chunk.iter().copied().try_for_each(&check)).into_iter().collect()
}

/// Cuts `items` into a few runs that are each worth a thread. That is for work which learns from
/// one item what speeds up the next.
pub fn batches<T>(items: &[T], nodes: impl Fn(&T) -> usize) -> Vec<&[T]> {
    const MOST_BATCHES: usize = 4;
    let sizes: Vec<usize> = items.iter().map(nodes).collect();
    let mut left: usize = sizes.iter().sum();
    let enough = FEWEST_NODES.max(left.div_ceil(MOST_BATCHES));
    let (mut batches, mut start, mut taken) = (Vec::new(), 0, 0);
    for (index, size) in sizes.into_iter().enumerate() {
        (taken, left) = (taken + size, left - size);
        if taken >= enough && left >= FEWEST_NODES {
            batches.push(&items[start..=index]);
            (start, taken) = (index + 1, 0);
        }
    }
    batches.push(&items[start..]);
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_failure_is_the_one_reported() {
        for first in [0, 999, 1000, 1001, 7500] {
            assert_eq!(check_each(0..9000, |item| if item < first { Ok(()) } else { Err(item) }), Err(first));
            assert_eq!(check_each(0..first, |item| if item < first { Ok(()) } else { Err(item) }), Ok(()));
        }
    }

    #[test]
    fn only_large_runs_become_batches() {
        let lengths = |sizes: &[usize]| Vec::from_iter(batches(sizes, |&size| size).iter().map(|batch| batch.len()));
        assert_eq!(lengths(&[1000; 8]), [2, 2, 2, 2]);
        assert_eq!(lengths(&[9000, 600, 600]), [1, 2]);
        assert_eq!([lengths(&[]), lengths(&[9000, 10]), lengths(&[1; 1900])], [[0], [2], [1900]]);
    }
}
