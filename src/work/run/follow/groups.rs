//! Which findings tell of one problem, by their words and their lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use num_rational::Ratio;

use crate::pure::events::{Claim, FindingId, Grouping, Place, Prose};
use crate::pure::rules::{Case, Finding};
use crate::store::git::diff::dense;

type Likeness = Ratio<usize>;

const ENOUGH: Likeness = Ratio::new_raw(11, 20);
const FOR_A_LINE: Likeness = Ratio::new_raw(1, 5);

/// As much of a finding as tells it from another.
pub struct Sketch<'a> {
    seat: &'a str,
    title: Vec<u64>,
    scenario: Vec<u64>,
    places: Vec<&'a Place>,
}

impl<'a> Sketch<'a> {
    pub fn new(seat: &'a str, claim: &'a Claim) -> Self {
        Self {
            seat,
            title: words(&claim.title),
            scenario: words(&claim.scenario),
            places: claim.places().collect(),
        }
    }

    fn wording(&self, other: &Self) -> Likeness {
        overlap(&self.title, &other.title) + overlap(&self.scenario, &other.scenario)
    }

    fn likeness(&self, other: &Self) -> Likeness {
        let shares_a_line = self.places.iter().any(|a| other.places.iter().any(|b| a.shares_a_line(b)));
        let leads_with_it =
            self.places.first().zip(other.places.first()).is_some_and(|(a, b)| a.shares_a_line(b));
        self.wording(other) + FOR_A_LINE * (usize::from(shares_a_line) + usize::from(leads_with_it))
    }
}

/// A text's words, as sorted hashes. Scripts that are written without spaces give each pair of characters.
fn words(text: &Prose) -> Vec<u64> {
    let text = text.text().unwrap_or_default().to_lowercase();
    let is_unspaced = |character: &char| matches!(character, '\u{e00}'..='\u{19ff}' | '\u{2e80}'..);
    let mut words = BTreeSet::new();
    for run in text.split(|character: char| !character.is_alphanumeric() && character != '_') {
        let run: Vec<char> = run.chars().collect();
        for part in run.chunk_by(|a, b| is_unspaced(a) == is_unspaced(b)) {
            let length = if is_unspaced(&part[0]) { part.len().min(2) } else { part.len() };
            words.extend(part.windows(length).map(hash));
        }
    }
    words.into_iter().collect()
}

fn hash(word: &[char]) -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new(), word)
}

/// The share of their words that both have.
fn overlap(a: &[u64], b: &[u64]) -> Likeness {
    let shared = a.iter().filter(|word| b.binary_search(word).is_ok()).count();
    Ratio::new(shared, (a.len() + b.len() - shared).max(1))
}

/// Joins the likest pairs first, and never two findings of one seat. Gives each group's places in `sketches`.
pub fn group(sketches: &[Sketch]) -> Vec<Vec<usize>> {
    let mut pairs = Vec::new();
    for (b, later) in sketches.iter().enumerate() {
        for (a, earlier) in sketches[..b].iter().enumerate().filter(|(_, earlier)| earlier.seat != later.seat)
        {
            let likeness = earlier.likeness(later);
            if likeness >= ENOUGH {
                pairs.push((Reverse(likeness), a, b));
            }
        }
    }
    pairs.sort();
    let mut groups: Vec<Vec<usize>> = (0..sketches.len()).map(|index| vec![index]).collect();
    let mut homes: Vec<usize> = (0..sketches.len()).collect();
    for (_, a, b) in pairs {
        let (kept, joining) = (homes[a].min(homes[b]), homes[a].max(homes[b]));
        let has_its_seat =
            |&new: &usize| groups[kept].iter().any(|&old| sketches[old].seat == sketches[new].seat);
        if groups[joining].iter().any(has_its_seat) {
            continue;
        }
        for index in std::mem::take(&mut groups[joining]) {
            homes[index] = kept;
            groups[kept].push(index);
        }
        groups[kept].sort_unstable();
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// The groups of the round's findings, and the earlier findings that they repeat.
pub fn grouping(case: &Case) -> Grouping {
    let (findings, earlier): (Vec<&Finding>, Vec<&Finding>) =
        (case.groupable().collect(), case.repeatable().collect());
    let sketches: Vec<_> = findings.iter().map(|finding| Sketch::new(&finding.by, &finding.claim)).collect();
    let earlier_sketches: Vec<_> =
        earlier.iter().map(|finding| Sketch::new(&finding.by, &finding.claim)).collect();
    let groups = group(&sketches);

    let mut links = Vec::new();
    for group in &groups {
        for &index in group {
            for (old, sketch) in earlier.iter().zip(&earlier_sketches) {
                // Lines have moved since, so they are known by what they say. Words alone never carry a ruling over.
                let likeness = sketches[index].wording(sketch) + FOR_A_LINE;
                let claim = &findings[index].claim;
                let is_another =
                    old.is_let_go() && names_more(claim, &old.claim) && names_more(&old.claim, claim);
                if likeness >= ENOUGH && quote_a_line_alike(claim, &old.claim) && !is_another {
                    links.push((Reverse(likeness), findings[group[0]].id, old.id, old.group));
                }
            }
        }
    }
    links.sort();
    let (mut repeats, mut taken) = (Vec::<(FindingId, FindingId)>::new(), BTreeSet::new());
    for (_, first, old, old_group) in links {
        if repeats.iter().all(|(linked, _)| *linked != first) && taken.insert(old_group) {
            repeats.push((first, old));
        }
    }
    let ids = |group: &Vec<usize>| group.iter().map(|&index| findings[index].id).collect();
    Grouping { groups: groups.iter().filter(|group| group.len() > 1).map(ids).collect(), repeats }
}

/// Whether the title of `claim` has a name from code, or a number, that `other` has nowhere.
///
/// Two bugs on one line are told in much the same words, but for these: `TypeError` and `KeyError`, `-1` and `256`.
fn names_more(claim: &Claim, other: &Claim) -> bool {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
        words.map(String::from).collect()
    };
    let quotes = other.evidence.iter().map(|citation| &citation.quote);
    let known: Vec<String> =
        [&other.title, &other.scenario].into_iter().chain(quotes).flat_map(|text| words(text)).collect();
    let is_a_name = |(place, word): &(usize, String)| {
        let is_marked =
            |character: char| character.is_uppercase() || character.is_numeric() || character == '_';
        word.starts_with(char::is_numeric) || word.chars().skip(usize::from(*place == 0)).any(is_marked)
    };
    let mut names = words(&claim.title).into_iter().enumerate().filter(is_a_name);
    names.any(|(_, name)| !known.iter().any(|word| word.eq_ignore_ascii_case(&name)))
}

/// Also where neither quotes the work, and they have one title.
fn quote_a_line_alike(a: &Claim, b: &Claim) -> bool {
    let lines = |claim: &Claim| -> Vec<String> {
        let in_the_work =
            claim.evidence.iter().filter(|one| one.place.as_ref().is_some_and(Place::is_in_artifact));
        let lines = in_the_work.filter_map(|citation| citation.quote.text()).flat_map(str::lines);
        lines.filter(|line| line.contains(char::is_alphanumeric)).map(dense).collect()
    };
    let (ours, theirs) = (lines(a), lines(b));
    if ours.is_empty() && theirs.is_empty() {
        return a.title.text().is_some() && a.title.text() == b.title.text();
    }
    ours.iter().any(|a| theirs.iter().any(|b| a.contains(b.as_str()) || b.contains(a.as_str())))
}
