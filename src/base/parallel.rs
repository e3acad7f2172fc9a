//! Work on several cores. It is divided by the input alone, so output never depends on the machine.

use std::cell::Cell;
use std::process;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};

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
pub fn map<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    const UNPOISONED: &str = "a panic in the work ends the whole map";
    let mut slots = Vec::with_capacity(items.len());
    for item in items {
        slots.push(Mutex::new((Some(item), None)));
    }
    for_each_index(slots.len(), &|index| {
        let (item, result) = &mut *slots[index].lock().expect(UNPOISONED);
        *result = item.take().map(&work);
    });
    let mut results = Vec::with_capacity(slots.len());
    for slot in slots {
        results.push(slot.into_inner().expect(UNPOISONED).1.expect("each index was visited"));
    }
    results
}

/// Rayon's code is large, and would be compiled anew for each caller if this were generic.
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    match if count > 1 && !IS_ALONE.get() { pool() } else { None } {
        Some(pool) => pool.install(|| (0..count).into_par_iter().for_each(work)),
        None => (0..count).for_each(work),
    }
}

/// Like [`map`], and returns the error of the first item that fails. No later one is started then, since
/// each error may cost a search for its hint.
pub fn try_map<T: Send, R: Send, E: Send>(items: Vec<T>, work: impl Fn(T) -> Result<R, E> + Sync) -> Result<Vec<R>, E> {
    let first_failure = AtomicUsize::new(usize::MAX);
    let outcomes = map(items.into_iter().enumerate().collect(), |(index, item)| {
        let is_needed = index < first_failure.load(Ordering::Relaxed);
        let outcome = is_needed.then(|| work(item));
        if let Some(Err(_)) = outcome {
            first_failure.fetch_min(index, Ordering::Relaxed);
        }
        outcome
    });
    outcomes.into_iter().flatten().collect()
}

/// Runs `work` on this many nodes, and keeps it on this thread unless more pay.
pub fn for_nodes<R>(nodes: usize, work: impl FnOnce() -> R) -> R {
    if nodes < 2 * FEWEST_NODES { on_this_thread(work) } else { work() }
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
        for first in [0, 1, 4500, 8999] {
            let check = |item| if item < first { Ok(item) } else { Err(item) };
            assert_eq!(try_map((0..9000).collect(), check), Err(first));
            assert_eq!(try_map((0..first).collect(), check), Ok((0..first).collect()));
        }
    }

    #[test]
    fn no_item_is_started_after_an_earlier_one_has_failed() {
        let started = AtomicUsize::new(0);
        let outcome = try_map((0..10_000).collect(), |item: usize| {
            started.fetch_add(1, Ordering::Relaxed);
            if item < 5 { Ok(item) } else { Err(item) }
        });
        assert_eq!(outcome, Err(5));
        assert!(started.into_inner() < 1000);
    }

    #[test]
    fn only_large_runs_become_batches() {
        let lengths = |sizes: &[usize]| Vec::from_iter(batches(sizes, |&size| size).iter().map(|batch| batch.len()));
        assert_eq!(lengths(&[1000; 8]), [2, 2, 2, 2]);
        assert_eq!(lengths(&[9000, 600, 600]), [1, 2]);
        assert_eq!([lengths(&[]), lengths(&[9000, 10]), lengths(&[1; 1900])], [[0], [2], [1900]]);
    }
}
