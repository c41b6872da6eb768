//! Where in the log the entry with a hash may be: ten to twelve bytes for each key.

/// Each grows by itself, so that growing never needs the memory twice.
const SHARDS: usize = 64;
const TAG_BITS: u32 = 30;

#[derive(Clone, Copy, Default)]
pub struct Slot {
    /// Part of the hash, and below it two bits of reprieves. Zero is a free slot.
    word: u32,
    pub place: u32,
}

impl Slot {
    fn tag(self) -> u32 {
        self.word >> 2
    }

    pub fn reprieves(self) -> u8 {
        (self.word & 3) as u8
    }

    pub fn set_reprieves(&mut self, reprieves: u8) {
        self.word = self.word & !3 | u32::from(reprieves.min(3));
    }
}

/// Linear probing, at any size: a power of two would waste up to half.
#[derive(Default)]
struct Shard {
    slots: Vec<Slot>,
    len: usize,
}

impl Shard {
    fn home(&self, tag: u32) -> usize {
        ((u64::from(tag) * self.slots.len() as u64) >> TAG_BITS) as usize
    }

    /// The taken slots from `start` to the next free one.
    fn run(&self, start: usize) -> impl Iterator<Item = usize> {
        (start..self.slots.len()).chain(0..start).take_while(|&at| self.slots[at].word != 0)
    }

    fn insert(&mut self, slot: Slot) {
        let home = self.home(slot.tag());
        let free = (home + self.run(home).count()) % self.slots.len();
        self.slots[free] = slot;
    }

    fn remove(&mut self, mut gap: usize) {
        let (size, mut at) = (self.slots.len(), gap);
        loop {
            at = (at + 1) % size;
            let slot = self.slots[at];
            if slot.word == 0 {
                break;
            }
            if (at + size - self.home(slot.tag())) % size >= (at + size - gap) % size {
                (self.slots[gap], gap) = (slot, at);
            }
        }
        self.slots[gap] = Slot::default();
        self.len -= 1;
    }
}

pub struct Places([Shard; SHARDS]);

fn split(hash: u64) -> (usize, u32) {
    (hash as usize % SHARDS, ((hash >> (64 - TAG_BITS)) as u32).max(1))
}

impl Places {
    pub fn new() -> Self {
        Self(std::array::from_fn(|_| Shard::default()))
    }

    pub fn candidates(&self, hash: u64) -> impl Iterator<Item = u32> {
        let (shard, tag) = split(hash);
        let shard = &self.0[shard];
        let run = shard.run(shard.home(tag)).map(|at| shard.slots[at]);
        run.filter(move |slot| slot.tag() == tag).map(|slot| slot.place)
    }

    pub fn slot(&mut self, hash: u64, place: u32) -> Option<&mut Slot> {
        self.locate(hash, place).map(|(shard, at)| &mut self.0[shard].slots[at])
    }

    pub fn insert(&mut self, hash: u64, place: u32) {
        let (shard, tag) = split(hash);
        let shard = &mut self.0[shard];
        shard.len += 1;
        if shard.len * 6 > shard.slots.len() * 5 {
            let old = std::mem::replace(&mut shard.slots, vec![Slot::default(); shard.len * 3 / 2 + 4]);
            old.into_iter().filter(|slot| slot.word != 0).for_each(|slot| shard.insert(slot));
        }
        shard.insert(Slot { word: tag << 2, place });
    }

    pub fn remove(&mut self, hash: u64, place: u32) {
        if let Some((shard, at)) = self.locate(hash, place) {
            self.0[shard].remove(at);
        }
    }

    fn locate(&self, hash: u64, place: u32) -> Option<(usize, usize)> {
        let (index, tag) = split(hash);
        let shard = &self.0[index];
        shard.run(shard.home(tag)).find(|&at| shard.slots[at].place == place).map(|at| (index, at))
    }
}
