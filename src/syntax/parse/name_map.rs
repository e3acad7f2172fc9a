//! A map from the names of values and aliases, made for names that count up.

use foldhash::HashMap;

use crate::syntax::name::{Name, Numbered};

/// A name such as `%outputs_12` is entry 12 in the list of its stem. Printers count up, so a large
/// module reads and writes these lists in order, where a hash table would miss the cache.
pub struct NameMap<'a, T> {
    lists: Lists<T>,
    /// The names without a number, and those for which there was no room in a list.
    others: HashMap<&'a [u8], Option<T>>,
}

struct Lists<T> {
    by_stem: Vec<(u64, List<T>)>,
    /// How many more pages the lists may get, which keeps a few large numbers from taking much memory.
    spare_pages: usize,
}

/// It grows by pages, and so without copying. A page that no name is in takes no room.
type List<T> = Vec<Option<Box<Page<T>>>>;

type Page<T> = [Option<T>; PAGE_LEN];

const PAGE_LEN: usize = 64;

/// The lists are searched one by one.
const MOST_STEMS: usize = 16;

impl<'a, T: Copy> NameMap<'a, T> {
    pub fn new(text_len: usize) -> Self {
        let lists = Lists { by_stem: Vec::new(), spare_pages: (text_len / 16).min(1 << 24) / PAGE_LEN };
        Self { lists, others: HashMap::default() }
    }

    #[inline(always)]
    pub fn get(&self, name: Name<'a>) -> Option<T> {
        if let Some(Numbered { stem, number }) = name.numbered
            && let Some((_, list)) = self.lists.by_stem.iter().find(|(known, _)| *known == stem)
            && let Some(page) = list.get(number as usize / PAGE_LEN)
        {
            return page.as_ref()?[number as usize % PAGE_LEN];
        }
        self.get_other(name.text)
    }

    #[inline(never)]
    fn get_other(&self, name: &[u8]) -> Option<T> {
        *self.others.get(name)?
    }

    /// The place of the name's value.
    #[inline(always)]
    pub fn entry(&mut self, name: Name<'a>) -> &mut Option<T> {
        if let Some(Numbered { stem, number }) = name.numbered
            && let Some(page) = self.lists.page(stem, number as usize / PAGE_LEN)
        {
            return &mut page[number as usize % PAGE_LEN];
        }
        self.others.entry(name.text).or_default()
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        let pages = self.lists.by_stem.iter().flat_map(|(_, list)| list.iter().flatten());
        pages.flat_map(|page| &**page).chain(self.others.values()).flatten().copied()
    }
}

impl<T: Copy> Lists<T> {
    /// Room that is refused once is always refused, so a name never has two places.
    #[inline(always)]
    fn page(&mut self, stem: u64, index: usize) -> Option<&mut Page<T>> {
        let position = self.by_stem.iter().position(|(known, _)| *known == stem).or_else(|| self.add_stem(stem))?;
        let list = &mut self.by_stem[position].1;
        if index >= list.len() {
            self.spare_pages = self.spare_pages.checked_sub(index + 1 - list.len())?;
            list.resize(index + 1, None);
        }
        Some(list[index].get_or_insert_with(empty_page))
    }

    #[cold]
    fn add_stem(&mut self, stem: u64) -> Option<usize> {
        let position = self.by_stem.len();
        (position < MOST_STEMS).then(|| self.by_stem.push((stem, Vec::new()))).map(|()| position)
    }
}

#[cold]
fn empty_page<T: Copy>() -> Box<Page<T>> {
    Box::new([None; PAGE_LEN])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::Random;

    #[test]
    fn it_agrees_with_a_hash_map_whatever_the_room() {
        let mut random = Random::new(5);
        let mut texts = random.list(5000, |random| format!("%v{}_{}", random.below(20), random.below(900)));
        texts.extend(["%v", "%v", "%falseOutput_1", "%falseOutput_1"].map(String::from));
        for text_len in [0, 1 << 15, 1 << 20] {
            let (mut map, mut expected) = (NameMap::new(text_len), HashMap::default());
            for (index, text) in texts.iter().enumerate() {
                let name = Name::at_start_of(text.as_bytes());
                assert_eq!(map.get(name), expected.get(text).copied());
                assert_eq!(map.entry(name).replace(index), expected.insert(text, index));
            }
            let (mut values, mut expected) = (Vec::from_iter(map.values()), Vec::from_iter(expected.into_values()));
            values.sort_unstable();
            expected.sort_unstable();
            assert_eq!(values, expected);
        }
    }
}
