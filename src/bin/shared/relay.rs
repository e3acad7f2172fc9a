//! Writes a file on a second thread, while the first makes the next bytes.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::JoinHandle;

use super::worker;

const PIECE: usize = 1 << 18;

/// Small output is written directly, so that it pays for no thread.
pub struct Relay {
    file: File,
    written: usize,
    piece: Vec<u8>,
    worker: Option<Worker>,
}

struct Worker {
    full: SyncSender<Vec<u8>>,
    empty: Receiver<Vec<u8>>,
    thread: JoinHandle<io::Result<()>>,
}

impl Relay {
    pub fn new(file: File) -> Self {
        Self { file, written: 0, piece: Vec::new(), worker: None }
    }

    fn start(&self) -> io::Result<Worker> {
        let ((full, to_write), (written, empty)) = (mpsc::sync_channel::<Vec<u8>>(4), mpsc::channel());
        let mut file = self.file.try_clone()?;
        let work =
            move || to_write.iter().try_for_each(|piece| file.write_all(&piece).map(|()| _ = written.send(piece)));
        Ok(Worker { full, empty, thread: worker::spawn(work)? })
    }
}

impl Write for Relay {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(worker) = &self.worker else {
            let count = self.file.write(&bytes[..bytes.len().min(PIECE)])?;
            self.written += count;
            self.worker = (self.written >= PIECE).then(|| self.start()).transpose()?;
            return Ok(count);
        };
        let count = bytes.len().min(PIECE - self.piece.len());
        self.piece.reserve_exact(PIECE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..count]);
        if self.piece.len() == PIECE {
            let piece = std::mem::replace(&mut self.piece, worker.empty.try_recv().unwrap_or_default());
            self.piece.clear();
            // The worker stops listening only on an error, which flushing fetches.
            if worker.full.send(piece).is_err() {
                self.flush()?;
            }
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        let Some(Worker { full, thread, .. }) = self.worker.take() else { return Ok(()) };
        let _ = full.send(std::mem::take(&mut self.piece));
        drop(full);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
