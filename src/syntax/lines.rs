//! Lines and columns for many places in one text.

pub struct Lines {
    /// Where each line but the first starts.
    starts: Vec<usize>,
}

impl Lines {
    pub fn of(text: &[u8]) -> Self {
        Self { starts: memchr::memchr_iter(b'\n', text).map(|newline| newline + 1).collect() }
    }

    /// Both count from 1.
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let earlier = self.starts.partition_point(|&start| start <= offset);
        (earlier + 1, offset - earlier.checked_sub(1).map_or(0, |line| self.starts[line]) + 1)
    }
}
