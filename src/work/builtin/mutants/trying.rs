//! Trying the breaks.

use std::cell::Cell;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::memory::Memory;
use super::plan::{Plan, Way, together};
use super::reach::Baseline;
use crate::error::Result;
use crate::work::agent::{Site, Tested};
use crate::work::builtin::Assignment;
use crate::work::builtin::bench::Trial;
use crate::work::runners::{Asked, Only, Status, is_unbuilt};
use crate::work::syntax::Edit;

/// Of a larger change, lines are picked evenly.
const MAX_LINES: usize = 20;
/// A line's next break is tried only if this one does not build.
const MAX_TRIES: usize = 2;
const MAX_COARSE_TRIES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Noticed,
    /// It was noticed in an earlier run, with the same function and tests.
    Remembered,
    /// The way of this number was not noticed.
    Survived(usize),
    Unreached,
    /// No break of it builds, or it has none.
    Unbuilt,
    NotPicked,
    OutOfTime,
}

/// The checks that reach a target, each with the tests that do.
type Reach = Vec<(usize, Option<Only>)>;

pub struct Trials<'a> {
    pub site: &'a Site,
    pub assignment: &'a Assignment,
    pub plan: &'a Plan<'a>,
    /// For each check. None for one that needs the network.
    pub baselines: &'a [Option<Baseline>],
    pub memory: Memory<'a>,
    pub deadline: Instant,
    /// A break has been noticed in a way that no flaky test explains.
    pub is_proven: Cell<bool>,
}

impl Trials<'_> {
    /// One for each target.
    pub async fn fates(&self) -> Result<Vec<Fate>> {
        let targets = &self.plan.targets;
        let reaches: Vec<Reach> = (0..targets.len()).map(|number| self.reach(number)).collect();
        let mut fates = Vec::new();
        for (target, reach) in targets.iter().zip(&reaches) {
            fates.push(if reach.is_empty() {
                Fate::Unreached
            } else if target.ways.is_empty() {
                Fate::Unbuilt
            } else {
                Fate::NotPicked
            });
        }
        let due: Vec<usize> = (0..targets.len()).filter(|&number| fates[number] == Fate::NotPicked).collect();
        let picked =
            (0..due.len().min(MAX_LINES)).map(|turn| due[turn * due.len() / due.len().min(MAX_LINES)]);
        let reaches = &reaches;
        let tries = stream::iter(picked)
            .map(|number| async move { Ok((number, self.try_line(number, &reaches[number]).await?)) });
        let tried: Result<Vec<_>> = tries.buffer_unordered(self.site.benches.width()).try_collect().await;
        tried?.into_iter().for_each(|(number, fate)| fates[number] = fate);
        self.confirm(&mut fates, reaches).await?;
        self.try_coarsely(&fates, reaches).await?;
        Ok(fates)
    }

    fn reach(&self, number: usize) -> Reach {
        let sound = self
            .baselines
            .iter()
            .enumerate()
            .filter_map(|(check, baseline)| Some((check, baseline.as_ref()?)));
        let mut reach: Reach = sound
            .filter_map(|(check, one)| Some((check, one.reach(number, &self.plan.targets[number])?)))
            .collect();
        reach.sort_by_key(|(_, only)| only.is_none());
        reach
    }

    fn everything(&self) -> Reach {
        (0..self.baselines.len())
            .filter(|&check| self.baselines[check].is_some())
            .map(|check| (check, None))
            .collect()
    }

    async fn try_line(&self, number: usize, reach: &Reach) -> Result<Fate> {
        let target = &self.plan.targets[number];
        for (index, way) in target.ways.iter().enumerate().take(MAX_TRIES) {
            let file = self.memory.file(target, way, reach);
            if file.as_ref().is_some_and(|file| file.exists()) {
                self.is_proven.set(true);
                return Ok(Fate::Remembered);
            }
            match self.try_to_prove(&[target.edit(way)], reach).await? {
                Fate::Unbuilt => {}
                Fate::Survived(_) => return Ok(Fate::Survived(index)),
                fate => {
                    file.iter().filter(|_| fate == Fate::Noticed).for_each(|file| self.memory.keep(file));
                    return Ok(fate);
                }
            }
        }
        Ok(Fate::Unbuilt)
    }

    /// Where any test may have failed, the first break that is noticed must be so twice.
    async fn try_to_prove(&self, edits: &[Edit], reach: &Reach) -> Result<Fate> {
        let mut fate = self.try_edits(edits, reach).await?;
        if fate == Fate::Noticed && !self.is_proven.get() && reach.iter().any(|(_, only)| only.is_none()) {
            fate = self.try_edits(edits, reach).await?;
        }
        self.is_proven.set(self.is_proven.get() || fate == Fate::Noticed);
        Ok(fate)
    }

    /// A cache, a subprocess or a test that reads the source gets past the probes. So what seems unnoticed for want
    /// of a test is put to all of them, in one run.
    async fn confirm(&self, fates: &mut [Fate], reaches: &[Reach]) -> Result<()> {
        let (targets, everything) = (&self.plan.targets, self.everything());
        let mut doubtful: Vec<(usize, usize)> = Vec::new();
        for (number, fate) in fates.iter().enumerate().filter(|(number, _)| !targets[*number].ways.is_empty())
        {
            match fate {
                Fate::Survived(way) if reaches[number] != everything => doubtful.push((number, *way)),
                Fate::Unreached if !self.is_proven.get() => doubtful.push((number, 0)),
                _ => {}
            }
        }
        let edits =
            together(doubtful.iter().map(|&(number, way)| (&targets[number], &targets[number].ways[way])));
        if doubtful.is_empty() || self.try_edits(&edits, &everything).await? != Fate::Noticed {
            return Ok(());
        }
        for (number, way) in doubtful.into_iter().take(MAX_LINES) {
            let target = &targets[number];
            if self.try_to_prove(&[target.edit(&target.ways[way])], &everything).await? == Fate::Noticed {
                fates[number] = Fate::Noticed;
            }
        }
        Ok(())
    }

    /// Tests that miss a boundary may still look at the result.
    async fn try_coarsely(&self, fates: &[Fate], reaches: &[Reach]) -> Result<()> {
        let mut coarse = Vec::new();
        for (number, fate) in fates.iter().enumerate() {
            let Fate::Survived(tried) = *fate else { continue };
            let later = self.plan.targets[number].ways.iter().skip(tried + 1);
            let ways = later.filter(|way| matches!(way, Way::Small(one) if one.is_coarse()));
            coarse.extend(ways.take(MAX_TRIES).enumerate().map(|(turn, way)| (turn, number, way)));
        }
        coarse.sort_by_key(|(turn, ..)| *turn);
        for (_, number, way) in coarse.into_iter().take(MAX_COARSE_TRIES) {
            if !self.is_proven.get() {
                self.try_to_prove(&[self.plan.targets[number].edit(way)], &reaches[number]).await?;
            }
        }
        Ok(())
    }

    async fn try_edits(&self, edits: &[Edit], reach: &Reach) -> Result<Fate> {
        let mut fate = Fate::Survived(0);
        for (number, only) in reach {
            let Some(baseline) = &self.baselines[*number] else { continue };
            let Some(left) = self.deadline.checked_duration_since(Instant::now()) else {
                return Ok(Fate::OutOfTime);
            };
            let asked =
                Asked { only: only.clone(), stops_early: baseline.tested.has_passed(), goes_on: false };
            let (check, patience) =
                (&self.assignment.checks[*number].check, Some(baseline.patience().min(left)));
            let trial = Trial { edits, check, asked, is_online: false, patience };
            let tested = trial.run(self.site, self.assignment).await?.tested;
            match judge(&tested, &baseline.tested, only.is_some()) {
                _ if tested.finished.exit.is_none() && left < baseline.patience() => {
                    return Ok(Fate::OutOfTime);
                }
                Fate::Noticed => return Ok(Fate::Noticed),
                Fate::Unbuilt => fate = Fate::Unbuilt,
                _ => {}
            }
        }
        Ok(fate)
    }
}

/// Only a test that passed and now fails has noticed. A compiler, an import or a coverage limit has not.
fn judge(broken: &Tested, sound: &Tested, is_narrowed: bool) -> Fate {
    let is_new = |(name, _): &(&String, _)| sound.results.status(name) != Some(Status::Failed);
    let failed = || broken.results.with(Status::Failed).filter(is_new);
    let has_failures = broken.results.with(Status::Failed).next().is_some();
    if broken.has_passed() {
        Fate::Survived(0)
    } else if broken.finished.exit.is_none() || failed().any(|(_, test)| !is_unbuilt(&test.detail, "")) {
        Fate::Noticed
    } else if failed().next().is_some() || is_unbuilt(&broken.printed(), &sound.printed()) {
        Fate::Unbuilt
    } else if has_failures
        || !sound.has_passed()
        || (is_narrowed && broken.finished.exit.is_some_and(|code| code < 100))
    {
        Fate::Survived(0)
    } else {
        Fate::Noticed
    }
}
