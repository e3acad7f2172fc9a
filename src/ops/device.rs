//! Device names such as `/job:worker/task:1/device:GPU:0`.

use std::fmt;

/// The parts of a device name. One that is left out or is `*` is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Device<'a> {
    pub job: Option<&'a str>,
    pub replica: Option<u32>,
    pub task: Option<u32>,
    pub kind: Option<&'a str>,
    pub id: Option<u32>,
}

impl<'a> Device<'a> {
    /// `None` if TensorFlow would not read it.
    pub fn parse(name: &'a str) -> Option<Self> {
        let mut device = Self::default();
        if name.is_empty() || name == "/" {
            return Some(device);
        }
        for part in name.strip_prefix('/')?.split('/') {
            match part.split_once(':')? {
                ("job", job) => device.job = word(job)?,
                ("replica", replica) => device.replica = number(replica)?,
                ("task", task) => device.task = number(task)?,
                ("device", rest) => {
                    let (kind, id) = rest.split_once(':').unwrap_or((rest, "*"));
                    (device.kind, device.id) = (word(kind)?, number(id)?);
                }
                ("cpu" | "CPU", id) => (device.kind, device.id) = (Some("CPU"), number(id)?),
                ("gpu" | "GPU", id) => (device.kind, device.id) = (Some("GPU"), number(id)?),
                _ => return None,
            }
        }
        Some(device)
    }

    /// The runtime lets a later type of device override an earlier one, and Python does not.
    pub fn is_valid(name: &'a str) -> bool {
        let is_type =
            |part: &&str| !["", "job", "replica", "task"].contains(&part.split(':').next().unwrap_or_default());
        name.is_empty() || Self::parse(name).is_some() && name.split('/').filter(is_type).count() <= 1
    }
}

fn word(text: &str) -> Option<Option<&str>> {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    if text == "*" { Some(None) } else { is_word.then_some(Some(text)) }
}

fn number(text: &str) -> Option<Option<u32>> {
    if text == "*" { Some(None) } else { text.parse().ok().filter(|_| !text.starts_with('+')).map(Some) }
}

impl fmt::Display for Device<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.job.map_or(Ok(()), |job| write!(f, "/job:{job}"))?;
        self.replica.map_or(Ok(()), |replica| write!(f, "/replica:{replica}"))?;
        self.task.map_or(Ok(()), |task| write!(f, "/task:{task}"))?;
        match (self.kind, self.id) {
            (Some(kind), Some(id)) => write!(f, "/device:{kind}:{id}"),
            (Some(kind), None) => write!(f, "/device:{kind}:*"),
            (None, _) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Device;

    #[test]
    fn parts_print_in_one_order_and_spelling() {
        let reprinted = |name| Device::parse(name).map(|device| device.to_string());
        assert_eq!(reprinted("/task:1/job:a/replica:*/gpu:2").unwrap(), "/job:a/task:1/device:GPU:2");
        assert_eq!(reprinted("/device:TPU").unwrap(), "/device:TPU:*");
        assert!(["GPU:0", "/tpu:0", "/job:1a", "/gpu:-1", "/gpu:0/"].into_iter().all(|name| reprinted(name).is_none()));
    }
}
