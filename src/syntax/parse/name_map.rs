//! A map from the names of values and aliases, made for names that count up.

use foldhash::HashMap;

use crate::syntax::name::Key;

/// A name such as `%outputs_12` is entry 12 in the list of its stem. Printers count up, so a large
/// module reads and writes these lists in order, where a hash table would miss the cache.
pub struct NameMap<'a, T> {
    lists: Vec<([u64; 2], Vec<Page<T>>)>,
    /// How many more pages the lists may get, which keeps a few large numbers from taking much memory.
    spare_pages: usize,
    /// The names without a number, and those for which there was no room in a list.
    others: HashMap<Key<'a>, T>,
}

/// A list grows by pages, and so without copying. One that no name is in takes no room.
type Page<T> = Option<Box<[Option<T>; PAGE_LEN]>>;

const PAGE_LEN: usize = 64;

/// The lists are searched one by one.
const MOST_STEMS: usize = 16;

impl<'a, T: Copy> NameMap<'a, T> {
    pub fn new(text_len: usize) -> Self {
        Self { lists: Vec::new(), spare_pages: (text_len / 16).min(1 << 24) / PAGE_LEN, others: HashMap::default() }
    }

    #[inline(always)]
    pub fn get(&self, key: Key<'a>) -> Option<T> {
        if let Key::Numbered { stem, number } = key
            && let Some((_, list)) = self.lists.iter().find(|(known, _)| *known == stem)
            && let Some(page) = list.get(number as usize / PAGE_LEN)
        {
            return page.as_ref()?[number as usize % PAGE_LEN];
        }
        self.others.get(&key).copied()
    }

    /// The value for `key`, and whether `make` had to make it.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: Key<'a>, make: impl FnOnce() -> T) -> (&mut T, bool) {
        let mut is_new = false;
        let make = || {
            is_new = true;
            make()
        };
        let value = if let Key::Numbered { stem, number } = key
            && let Some(list) = self.list_with_room(stem, number as usize / PAGE_LEN)
        {
            let page = self.lists[list].1[number as usize / PAGE_LEN].get_or_insert_with(|| [None; PAGE_LEN].into());
            page[number as usize % PAGE_LEN].get_or_insert_with(make)
        } else {
            self.others.entry(key).or_insert_with(make)
        };
        (value, is_new)
    }

    #[inline(always)]
    fn list_with_room(&mut self, stem: [u64; 2], page: usize) -> Option<usize> {
        match self.lists.iter().position(|(known, _)| *known == stem) {
            Some(index) if page < self.lists[index].1.len() => Some(index),
            Some(index) => self.grow(index, page),
            None if self.lists.len() < MOST_STEMS => {
                self.lists.push((stem, Vec::new()));
                self.grow(self.lists.len() - 1, page)
            }
            None => None,
        }
    }

    /// Room that is refused once is always refused, so a name never has two places.
    fn grow(&mut self, index: usize, page: usize) -> Option<usize> {
        let list = &mut self.lists[index].1;
        self.spare_pages = self.spare_pages.checked_sub(page + 1 - list.len())?;
        list.resize(page + 1, None);
        Some(index)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Key<'a>, T)> {
        let listed = self.lists.iter().flat_map(|&(stem, ref list)| {
            let pages = (0..).step_by(PAGE_LEN).zip(list).filter_map(|(first, page)| Some((first, page.as_deref()?)));
            let entries = pages.flat_map(|(first, page)| (first..).zip(page));
            entries.filter_map(move |(number, &value)| Some((Key::Numbered { stem, number }, value?)))
        });
        listed.chain(self.others.iter().map(|(&key, &value)| (key, value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;

    #[test]
    fn it_agrees_with_a_hash_map_whatever_the_room() {
        let mut random = Random::new(5);
        let keys = random.list(5000, |random| Key::Numbered {
            stem: [random.below(20) as u64, 0],
            number: random.below(900) as u32,
        });
        for text_len in [0, 1 << 15, 1 << 20] {
            let (mut map, mut expected) = (NameMap::new(text_len), HashMap::default());
            for (index, &key) in keys.iter().chain(&[Key::Other(b"%v"); 2]).enumerate() {
                let known = expected.get(&key).copied();
                assert_eq!(map.get(key), known);
                assert_eq!(map.get_or_insert(key, || index), (expected.entry(key).or_insert(index), known.is_none()));
            }
            assert_eq!((map.iter().count(), HashMap::from_iter(map.iter())), (expected.len(), expected));
        }
    }
}
