/// `count` copies of a sample, each cut short or changed in a few places. They are the same in every run.
pub fn damaged(sample: &[u8], count: u64) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(move |seed| {
        let (mut random, mut copy) = (fastrand::Rng::with_seed(seed), sample.to_vec());
        for _ in 0..random.usize(1..4) {
            let (at, from) = (random.usize(..copy.len()), random.usize(..sample.len()));
            match random.u8(..8) {
                0 => copy.truncate(at + 1),
                1 if copy.len() > 1 => drop(copy.remove(at)),
                2 => drop(copy.splice(at..at, sample[from..].iter().take(16).copied())),
                // Lengths and counts at their extremes.
                3 => copy[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                4 => copy[at] = 0,
                5 => copy[at] = sample[from],
                _ => copy[at] ^= 1 << random.u8(..8),
            }
        }
        copy
    })
}
