//! A map from the names of values and aliases, made for names that count up.

use foldhash::HashMap;

use crate::syntax::lexer::{Lexer, Name};

/// A name such as `%outputs_12` is entry 12 in the list of its stem. Printers count up, so a large
/// module reads and writes these lists in order, where a hash table would miss the cache.
pub struct NameMap<'a, T> {
    lists: Vec<(&'a [u8], Vec<Option<T>>)>,
    /// How much longer the lists may get, which keeps a few large numbers from taking much memory.
    spare_entries: usize,
    /// The names without a number, and those for which there was no room in a list.
    others: HashMap<&'a [u8], T>,
}

/// The lists are searched one by one.
const MOST_STEMS: usize = 16;

#[inline(always)]
fn split(name: Name<'_>) -> Option<(&[u8], usize)> {
    name.numbered.map(|(stem_len, number)| (&name.text[..stem_len.into()], number as usize))
}

/// Stems are short, so two words compare most of them faster than a call would.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(name: &[u8]) -> Option<([u8; N], [u8; N])> {
        name.first_chunk().copied().zip(name.last_chunk().copied())
    }
    match a.len() {
        len if len != b.len() => false,
        4..8 => ends::<4>(a) == ends(b),
        8..=16 => ends::<8>(a) == ends(b),
        _ => a == b,
    }
}

impl<'a, T: Copy> NameMap<'a, T> {
    pub fn new(text_len: usize) -> Self {
        Self { lists: Vec::new(), spare_entries: (text_len / 16).min(1 << 24), others: HashMap::default() }
    }

    #[inline(always)]
    pub fn get(&self, name: Name) -> Option<T> {
        let listed = split(name)
            .and_then(|(stem, number)| *self.lists.iter().find(|(known, _)| is_same(known, stem))?.1.get(number)?);
        listed.or_else(|| self.other(name.text))
    }

    #[inline(never)]
    fn other(&self, name: &[u8]) -> Option<T> {
        self.others.get(name).copied()
    }

    /// The value of `name`, and whether `make` had to make it.
    #[inline(always)]
    pub fn get_or_insert(&mut self, name: Name<'a>, make: impl FnOnce() -> T) -> (&mut T, bool) {
        let mut is_new = false;
        let make = || {
            is_new = true;
            make()
        };
        let value = match split(name).and_then(|(stem, number)| Some((self.list_with_room(stem, number)?, number))) {
            Some((list, number)) => self.lists[list].1[number].get_or_insert_with(make),
            None => self.others.entry(name.text).or_insert_with(make),
        };
        (value, is_new)
    }

    /// Room that is refused once is always refused, so a name never has two places.
    #[inline(always)]
    fn list_with_room(&mut self, stem: &'a [u8], number: usize) -> Option<usize> {
        let index = self.lists.iter().position(|(known, _)| is_same(known, stem)).or_else(|| {
            (self.lists.len() < MOST_STEMS).then(|| {
                self.lists.push((stem, Vec::new()));
                self.lists.len() - 1
            })
        })?;
        let list = &mut self.lists[index].1;
        if number >= list.len() {
            let len = (number + 1).next_multiple_of(64);
            self.spare_entries = self.spare_entries.checked_sub(len - list.len())?;
            list.resize(len, None);
        }
        Some(index)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.lists.iter().flat_map(|(_, list)| list.iter().flatten()).chain(self.others.values())
    }

    /// Each value, with the one that `other` has for the same name.
    pub fn paired_with<'b>(&'b self, other: &'b Self) -> impl Iterator<Item = (T, Option<T>)> + use<'a, 'b, T> {
        let listed = self.lists.iter().flat_map(move |(stem, list)| {
            let theirs = other.lists.iter().find(|(known, _)| known == stem).map_or(&[][..], |(_, list)| list);
            let spelled =
                move |number: usize| other.other(&[stem, itoa::Buffer::new().format(number).as_bytes()].concat());
            let counterpart = move |number| theirs.get(number).copied().unwrap_or_else(|| spelled(number));
            list.iter().enumerate().filter_map(move |(number, &value)| Some((value?, counterpart(number))))
        });
        let counterpart = |name| other.get(Lexer::new(name, 0).prefixed(name[0], "a name").ok()?);
        listed.chain(self.others.iter().map(move |(&name, &value)| (value, counterpart(name))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    fn lexed(name: &str) -> Name<'_> {
        Lexer::new(name.as_bytes(), 0).prefixed(b'%', "a name").unwrap()
    }

    #[test]
    fn it_agrees_with_a_hash_map_whatever_the_room() {
        let mut random = Random::new(5);
        let names: Vec<String> = (0..3000)
            .map(|_| {
                let (stem, zeros) = ("%".to_owned() + &"v".repeat(random.below(20)), "0".repeat(random.below(9) / 7));
                let digits = random.below(11) as u32;
                format!("{stem}{zeros}{}", random.below(10usize.pow(digits)))
            })
            .chain(["%v".into(), "%1v".into(), "%v1v1".into()])
            .collect();
        let filled = |text_len, step| {
            let (mut map, mut expected) = (NameMap::new(text_len), HashMap::default());
            for (index, name) in names.iter().enumerate().step_by(step) {
                let is_new = !expected.contains_key(name);
                assert_eq!(map.get_or_insert(lexed(name), || index), (expected.entry(name).or_insert(index), is_new));
            }
            assert!(names.iter().all(|name| map.get(lexed(name)) == expected.get(name).copied()));
            (map, expected)
        };
        for (own_len, other_len) in [(0, 1 << 20), (1 << 14, 1 << 20), (1 << 20, 1 << 14), (1 << 20, 0)] {
            let ((own, own_expected), (other, other_expected)) = (filled(own_len, 2), filled(other_len, 3));
            assert_eq!(own.paired_with(&other).count(), own_expected.len());
            assert!(own.paired_with(&other).all(|(index, found)| found == other_expected.get(&names[index]).copied()));
        }
    }
}
