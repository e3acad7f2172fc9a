//! Starts a thread on another core than its parent's. Linux may otherwise leave both on one for
//! several milliseconds, above all in a virtual machine, and that is as long as most of our jobs take.

/// The core that a parent thread runs on.
#[derive(Clone, Copy)]
pub struct Core(#[cfg(target_os = "linux")] Option<usize>);

#[cfg(target_os = "linux")]
impl Core {
    pub fn current() -> Self {
        Self(nix::sched::sched_getcpu().ok())
    }

    /// Runs `work` on any other core that this thread may use. Where there is none, it runs here.
    pub fn avoid<T>(self, work: impl FnOnce() -> T) -> T {
        use nix::sched::{sched_getaffinity, sched_setaffinity};
        let this_thread = nix::unistd::Pid::from_raw(0);
        let Some((core, allowed)) = self.0.zip(sched_getaffinity(this_thread).ok()) else { return work() };
        let mut others = allowed;
        let _ = others.unset(core).and_then(|()| sched_setaffinity(this_thread, &others));
        let value = work();
        let _ = sched_setaffinity(this_thread, &allowed);
        value
    }
}

#[cfg(not(target_os = "linux"))]
impl Core {
    pub fn current() -> Self {
        Self()
    }

    pub fn avoid<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}
