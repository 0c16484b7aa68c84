//! What is to be done and how it is checked: task, criteria, checks and budgets, for each slice.

use super::{BudgetEntry, CheckEntry, CriterionEntry, Drafter, test_commands};
use crate::error::{Context, Error, Result};
use crate::pure::events::{Budget, Check, CheckCommand, Criterion, ONLY_TESTED, Oid, Seat, Slice, UNTITLED};
use crate::store::ledger::Blobs;

const CHECK_TIMEOUT_MS: u64 = 30 * 60_000;

impl CheckEntry {
    pub fn command(&self) -> String {
        self.run.trim().replace("\r\n", "\n")
    }
}

impl Drafter<'_> {
    /// The case's work; one slice unless the settings cut it up.
    pub(super) fn slices(
        &self,
        work: Option<&Oid>,
        seats: &[Seat],
        areas: &[&super::AreaEntry],
        blobs: &mut Blobs,
        chosen: &mut Vec<String>,
    ) -> Result<Vec<Slice>> {
        let mut checks = self.check_entries(work, chosen)?;
        for check in areas.iter().flat_map(|area| &area.checks).filter(|_| self.traits().runs_code) {
            if checks.iter().all(|other| other.command() != check.command()) {
                checks.push(check.clone());
            }
        }
        if checks.is_empty()
            && !seats.iter().any(|seat| seat.voice)
            && self.pick(|settings| &settings.seats).is_none()
        {
            let error = Error::input("no test command was found, and the built-in panel needs one");
            return Err(error.hint("name it with `--check 'COMMAND'`, or under `checks` in tribunal.toml"));
        }
        let budget =
            self.layers.iter().fold(BudgetEntry::default(), |budget, layer| budget.or(layer.settings.budget));
        let (task, criteria) =
            (self.value(|settings| &settings.task), self.value(|settings| &settings.criteria));
        let Some(entries) =
            self.layers.iter().map(|layer| &layer.settings.slices).find(|slices| !slices.is_empty())
        else {
            if self.request.with_doer && task.trim().is_empty() && criteria.is_empty() {
                return Err(Error::input("there is no task to do")
                    .hint("give one in quotes, or name a case file with `--case`"));
            }
            return Ok(vec![self.slice(&task, &criteria, &checks, budget, seats, blobs)?]);
        };
        let slice = |entry: &super::SliceEntry| {
            let own_task = entry.task.as_deref().unwrap_or_default();
            let mut own = entry.criteria.clone();
            own.extend((own.is_empty()).then(|| CriterionEntry { id: None, text: own_task.into() }));
            let (criteria, checks) = ([&criteria[..], &own].concat(), [&checks[..], &entry.checks].concat());
            self.slice(
                format!("{own_task}\n\n{task}").trim(),
                &criteria,
                &checks,
                entry.budget.or(budget),
                seats,
                blobs,
            )
        };
        entries.iter().map(slice).collect()
    }

    fn check_entries(&self, work: Option<&Oid>, chosen: &mut Vec<String>) -> Result<Vec<CheckEntry>> {
        let entry = |run: &String| CheckEntry { run: run.clone(), ..CheckEntry::default() };
        let flagged: Vec<CheckEntry> = self.request.checks.iter().map(entry).collect();
        let here = self.repo.relative(".".as_ref()).filter(|here| !here.is_empty() && !flagged.is_empty());
        chosen.extend(here.map(|here| {
            format!("Checks run at the top of the repository; to run one here, start it with `cd {here} &&`")
        }));
        if !self.traits().runs_code {
            return Ok(Vec::new());
        }
        // `--check` adds to a case file's checks, and stands in for the project's.
        match self.pick(|settings| &settings.checks) {
            Some((written, layer)) if flagged.is_empty() || !std::ptr::eq(layer, self.project()) => {
                Ok([&written[..], &flagged].concat())
            }
            _ if !flagged.is_empty() || !self.request.paths.is_empty() || !self.traits().judges_code => {
                Ok(flagged)
            }
            _ => {
                let mut commands = test_commands(self.repo, self.base)?;
                if let Some(work) = work.filter(|_| commands.is_empty()) {
                    commands = test_commands(self.repo, work)?;
                }
                chosen.extend(
                    commands.iter().map(|check| format!("The project's tests are run with `{}`", check.run)),
                );
                Ok(commands)
            }
        }
    }

    fn slice(
        &self,
        task: &str,
        criteria: &[CriterionEntry],
        checks: &[CheckEntry],
        budget: BudgetEntry,
        seats: &[Seat],
        blobs: &mut Blobs,
    ) -> Result<Slice> {
        let tidy = |text: &str| self.mask.text(text.trim()).replace("\r\n", "\n");
        // Built-in seats cannot read a task, so to them it is only a title.
        let is_unread = seats.iter().all(|seat| seat.agent.is_builtin())
            && checks.iter().all(|check| check.covers.is_empty());
        let is_untasked =
            criteria.is_empty() && (task.trim().is_empty() || (is_unread && !checks.is_empty()));
        let task = match tidy(task) {
            task if !task.is_empty() => task,
            _ if !self.request.paths.is_empty() => format!("Review {}", self.request.paths.join(", ")),
            _ => UNTITLED.into(),
        };
        let only = match () {
            () if !is_untasked => &task,
            () if !self.request.paths.is_empty() => {
                "The named files are sound, complete and clear enough to act on."
            }
            () if seats.iter().any(|seat| seat.voice) => {
                "The change does what it sets out to do, and breaks nothing that worked."
            }
            () => ONLY_TESTED,
        };
        let criterion = |(number, entry): (usize, &CriterionEntry)| Criterion {
            id: entry.id.clone().unwrap_or_else(|| format!("AC{number}")),
            text: tidy(&entry.text).into(),
        };
        let mut criteria: Vec<Criterion> = (1..).zip(criteria).map(criterion).collect();
        criteria.extend(criteria.is_empty().then(|| Criterion { id: "AC1".into(), text: only.into() }));

        let mut check = |(number, entry): (usize, &CheckEntry)| {
            entry
                .report
                .iter()
                .try_for_each(|glob| globset::Glob::new(glob).map(drop))
                .or_input("a check's `report`")?;
            let command = self.without_secrets(&entry.command())?.to_owned();
            Ok(Check {
                id: entry
                    .id
                    .clone()
                    .unwrap_or_else(|| if number == 1 { "tests".into() } else { format!("check-{number}") }),
                run: if entry.hidden {
                    CheckCommand::Hidden(blobs.add(command))
                } else {
                    CheckCommand::Visible(command)
                },
                covers: if is_untasked { vec!["AC1".into()] } else { entry.covers.clone() },
                timeout_ms: entry.timeout.map_or(CHECK_TIMEOUT_MS, |span| span.0),
                report: entry.report.clone(),
            })
        };
        // Settings are mostly written for the default protocol, so any other takes as many rounds as it can.
        let mut rounds = budget.rounds.unwrap_or(3);
        if self.protocol() != Default::default() {
            rounds = rounds.min(self.traits().max_rounds);
        }
        let budget = Budget {
            rounds,
            dispatches: budget.dispatches.unwrap_or(5),
            tokens: budget.tokens,
            cost: budget.cost,
            time_ms: budget.time.map(|span| span.0),
            passes: budget.passes,
        };
        Ok(Slice {
            checks: (1..).zip(checks).map(&mut check).collect::<Result<_>>()?,
            task: task.into(),
            criteria,
            budget,
        })
    }
}
