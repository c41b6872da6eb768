//! How the leader of a group shares out the partitions.

use std::collections::BTreeMap;

use crate::Partition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    /// Each member gets a run of each topic's partitions.
    Range,
    RoundRobin,
}

impl Assignor {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Range => "range",
            Self::RoundRobin => "roundrobin",
        }
    }

    /// `subscriptions` has the topics of each member. The result has their partitions, in the same order.
    pub(crate) fn assign(self, subscriptions: &[Vec<&str>], sizes: &BTreeMap<String, usize>) -> Vec<Vec<Partition>> {
        let (mut shares, mut turn) = (vec![Vec::new(); subscriptions.len()], 0);
        for (topic, &size) in sizes {
            let takers: Vec<_> = (0..shares.len()).filter(|&it| subscriptions[it].contains(&topic.as_str())).collect();
            for index in (0..size).filter(|_| !takers.is_empty()) {
                let (least, extras) = (size / takers.len(), size % takers.len());
                let taker = match self {
                    Self::Range if index < extras * (least + 1) => takers[index / (least + 1)],
                    Self::Range => takers[(index - extras) / least],
                    Self::RoundRobin => *takers.iter().find(|&&taker| taker >= turn).unwrap_or(&takers[0]),
                };
                shares[taker].push(Partition::new(topic, index as i32));
                turn = taker + 1;
            }
        }
        shares
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_partition_goes_to_one_subscriber() {
        let sizes = BTreeMap::from([("a".to_owned(), 5), ("b".to_owned(), 1), ("unwanted".to_owned(), 2)]);
        let shares = |assignor: Assignor| -> Vec<String> {
            let shares = assignor.assign(&[vec!["a", "b"], vec!["a"], vec!["a", "b"]], &sizes);
            shares.iter().map(|share| share.iter().map(|it| format!("{}{}", it.topic, it.index)).collect()).collect()
        };
        assert_eq!(shares(Assignor::Range), ["a0a1b0", "a2a3", "a4"]);
        assert_eq!(shares(Assignor::RoundRobin), ["a0a3", "a1a4", "a2b0"]);
    }
}
