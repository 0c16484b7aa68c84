//! The RFC 6962 tree over a ledger's events, as plain functions over stored subtree hashes.

use sha2::{Digest, Sha256};

use crate::error::Result;

pub type Hash = [u8; 32];

/// Gives the hash of the complete subtree of `1 << level` leaves that ends just before leaf `end`.
pub trait Subtrees {
    fn subtree(&self, level: u32, end: u64) -> Result<Hash>;
}

pub fn leaf(entry: &[u8]) -> Hash {
    Sha256::new().chain_update([0]).chain_update(entry).finalize().into()
}

fn node(left: &Hash, right: &Hash) -> Hash {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

/// The largest complete subtrees of a tree, left to right: all that growing it needs.
#[derive(Debug, Clone, Default)]
pub struct Frontier {
    pub size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    pub fn load(size: u64, stored: &impl Subtrees) -> Result<Self> {
        let levels = (0..64).rev().filter(|level| size >> level & 1 == 1);
        let peaks = levels.map(|level| stored.subtree(level, size >> level << level));
        Ok(Self { size, peaks: peaks.collect::<Result<_>>()? })
    }

    /// Adds a leaf, and returns its hash followed by those of the subtrees that it completes.
    pub fn push(&mut self, entry: &[u8]) -> Vec<Hash> {
        self.size += 1;
        let mut top = leaf(entry);
        let mut completed = vec![top];
        for left in self.peaks.drain(self.peaks.len() - self.size.trailing_zeros() as usize..).rev() {
            top = node(&left, &top);
            completed.push(top);
        }
        self.peaks.push(top);
        completed
    }

    pub fn root(&self) -> Hash {
        let root = self.peaks.iter().rev().copied().reduce(|right, left| node(&left, &right));
        root.unwrap_or_else(|| Sha256::digest([]).into())
    }
}

/// Where a tree of the leaves `start..end` divides.
fn split(start: u64, end: u64) -> u64 {
    start + (1 << (end - start - 1).ilog2())
}

fn range_hash(start: u64, end: u64, stored: &impl Subtrees) -> Result<Hash> {
    if (end - start).is_power_of_two() {
        return stored.subtree((end - start).ilog2(), end);
    }
    let middle = split(start, end);
    Ok(node(&range_hash(start, middle, stored)?, &range_hash(middle, end, stored)?))
}

/// Descends towards leaf `index` until `arrived`; gives the siblings from the bottom up, and where it stopped.
fn descend(index: u64, size: u64, arrived: impl Fn(u64, u64) -> bool) -> (Vec<(u64, u64)>, (u64, u64)) {
    let (mut start, mut end, mut siblings) = (0, size, Vec::new());
    while end - start > 1 && !arrived(start, end) {
        let middle = split(start, end);
        siblings.insert(0, if index < middle { (middle, end) } else { (start, middle) });
        (start, end) = if index < middle { (start, middle) } else { (middle, end) };
    }
    (siblings, (start, end))
}

/// That leaf `index` is in the tree of `size` leaves. Needs `index < size`.
pub fn inclusion_proof(index: u64, size: u64, stored: &impl Subtrees) -> Result<Vec<Hash>> {
    let (siblings, _) = descend(index, size, |_, _| false);
    siblings.into_iter().map(|(start, end)| range_hash(start, end, stored)).collect()
}

/// That the tree of `size` leaves extends that of `old` leaves. Needs `old <= size`.
pub fn consistency_proof(old: u64, size: u64, stored: &impl Subtrees) -> Result<Vec<Hash>> {
    let Some(last) = old.checked_sub(1) else { return Ok(Vec::new()) };
    let (siblings, reached) = descend(last, size, |_, end| end == old);
    let ranges = (reached.0 > 0).then_some(reached).into_iter().chain(siblings);
    ranges.map(|(start, end)| range_hash(start, end, stored)).collect()
}

pub fn proves_inclusion(proof: &[Hash], entry: &[u8], index: u64, size: u64, root: &Hash) -> bool {
    let (siblings, _) = descend(index, size, |_, _| false);
    let climb = |below, (sibling, (start, _)): (&Hash, &(u64, u64))| {
        if *start > index { node(&below, sibling) } else { node(sibling, &below) }
    };
    index < size
        && proof.len() == siblings.len()
        && proof.iter().zip(&siblings).fold(leaf(entry), climb) == *root
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Subtrees for Vec<Vec<Hash>> {
        fn subtree(&self, level: u32, end: u64) -> Result<Hash> {
            Ok(self[end as usize - 1][level as usize])
        }
    }

    #[test]
    fn every_leaf_is_proven_at_every_size_and_no_damaged_proof_holds() {
        let (mut tree, mut stored) = (Frontier::default(), Vec::new());
        for size in 1..=40 {
            stored.push(tree.push(&[size as u8 - 1]));
            assert_eq!(Frontier::load(size, &stored).unwrap().root(), tree.root());
            for index in 0..size {
                let proof = inclusion_proof(index, size, &stored).unwrap();
                assert!(proves_inclusion(&proof, &[index as u8], index, size, &tree.root()));
                assert!(!proves_inclusion(&proof, &[255], index, size, &tree.root()));
                for damaged in 0..proof.len() {
                    let mut proof = proof.clone();
                    proof[damaged][0] ^= 1;
                    assert!(!proves_inclusion(&proof, &[index as u8], index, size, &tree.root()));
                }
            }
        }
    }

    /// The root that Certificate Transparency's implementations agree on for these eight leaves.
    #[test]
    fn the_root_is_that_of_rfc_6962() {
        let mut tree = Frontier::default();
        for entry in [
            "",
            "00",
            "10",
            "2021",
            "3031",
            "40414243",
            "5051525354555657",
            "606162636465666768696a6b6c6d6e6f",
        ] {
            tree.push(&hex::decode(entry).unwrap());
        }
        assert_eq!(
            hex::encode(tree.root()),
            "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328"
        );
    }
}
