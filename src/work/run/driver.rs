//! The loop: ask the rules what is called for, start it, append what comes back. It is the only writer.

use std::collections::BTreeSet;
use std::rc::Rc;

use chrono::Utc;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::signal::unix::{SignalKind, signal};

use super::brief;
use super::clerk::Clerk;
use super::follow::{Candidate, grouping};
use super::offering::Offering;
use crate::error::{Context, Error, Result};
use crate::pure::events::{Answered, Body, Call, Digest, Dispatch, Interruption, Seat, SecretKey, to_json};
use crate::pure::rules::{Case, Next, Task};
use crate::store::ledger::{Blobs, Ledger};
use crate::work::agent::{Site, split_last_words};

/// What a person watching is told.
pub enum Progress<'a> {
    Note(String),
    /// Work has begun. `who` is a seat's name, or none for the checks.
    Began {
        who: Option<&'a str>,
        what: String,
    },
    /// `done` of `all` scripts have run. `last` is what came of the latest, and none at the start.
    Scripts {
        who: Option<&'a str>,
        done: usize,
        all: usize,
        last: Option<String>,
    },
    Answered {
        call: &'a Call,
        answered: &'a Answered,
        log: &'a [u8],
        case: &'a Case,
    },
    Ended {
        who: Option<&'a str>,
        how: Option<String>,
    },
    Verdict(&'a Case),
}

pub struct Driver<'a> {
    pub site: &'a Site,
    pub ledger: &'a Ledger,
    pub key: &'a SecretKey,
    pub progress: &'a dyn Fn(Progress),
    /// Waits for the checks to be run through a handoff.
    pub checks_elsewhere: bool,
}

/// Work in flight is known by its seat, or by none for the checks.
type Worker = Option<String>;
type Work<'a> = LocalBoxFuture<'a, Result<(Body, Blobs)>>;
type Job<'a> = LocalBoxFuture<'a, (Task, Worker, Result<(Body, Blobs)>)>;

impl Driver<'_> {
    /// Works until the case rests or waits for someone elsewhere. An error is an interruption.
    pub async fn drive(&self, case: &mut Case) -> Result<()> {
        let listen = |kind| signal(kind).or_fail("cannot listen for Ctrl-C");
        let (mut interrupt, mut terminate) =
            (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let mut hangup = if is_under_nohup() { None } else { Some(listen(SignalKind::hangup())?) };
        let mut jobs = FuturesUnordered::new();
        // A worker that was interrupted stays in here, so that nothing is tried again before a person has looked.
        let mut busy = BTreeSet::new();
        let mut trouble = None;
        loop {
            while self.start_one(case, &mut busy, &mut jobs)? {}
            let signalled = async {
                let hung_up = async { hangup.as_mut()?.recv().await };
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, Some(()) = hung_up => {} }
            };
            let finished = tokio::select! {
                biased;
                () = signalled => {
                    drop(jobs);
                    return self.stop(case, &busy);
                }
                finished = jobs.next() => finished,
            };
            let Some((task, worker, result)) = finished else { break };
            let verdicts = case.verdicts.len();
            match result {
                Ok((body, blobs)) => {
                    self.record(case, &task, worker.as_deref(), body, &blobs)?;
                    busy.remove(&worker);
                }
                Err(error) => {
                    (self.progress)(Progress::Ended {
                        who: worker.as_deref(),
                        how: Some(format!("interrupted: {error}")),
                    });
                    let error = worker.iter().fold(error, |error, seat| error.at(format_args!("`{seat}`")));
                    self.interrupt(case, &task, &error.message)?;
                    trouble.get_or_insert(error);
                }
            }
            if case.verdicts.len() > verdicts {
                (self.progress)(Progress::Verdict(case));
            }
        }
        trouble.filter(|_| case.next() != Next::Rest).map_or(Ok(()), Err)
    }

    /// Takes up the first task that nobody is on. False if there is none.
    fn start_one<'a>(
        &'a self,
        case: &mut Case,
        busy: &mut BTreeSet<Worker>,
        jobs: &mut FuturesUnordered<Job<'a>>,
    ) -> Result<bool> {
        let Next::Work(tasks) = case.next() else { return Ok(false) };
        for task in tasks {
            let call = match &task {
                Task::Dispatch(call) => Some(call),
                Task::Await(id) | Task::Examine(id) => case.dispatch(*id).map(|dispatch| &dispatch.call),
                Task::Offer(_) | Task::Check | Task::Group => None,
            };
            let (worker, seat) =
                (call.map(|call| call.seat.clone()), call.and_then(|call| case.seat(&call.seat)));
            let is_away = seat.is_some_and(Seat::is_away);
            if busy.contains(&worker) || (task == Task::Check && self.checks_elsewhere) {
                continue;
            }
            let (task, work) = match task {
                Task::Offer(tree) => {
                    let candidate = Candidate::built(&self.site.workshop.repo, tree, &case.frozen)?;
                    return self.offer(case, &candidate).map(|()| true);
                }
                Task::Group => {
                    let verdicts = case.verdicts.len();
                    self.ledger.append(case, self.key, Body::Grouped(grouping(case)), &Blobs::default())?;
                    if case.verdicts.len() > verdicts {
                        (self.progress)(Progress::Verdict(case));
                    }
                    return Ok(true);
                }
                Task::Await(id)
                    if is_away && case.deadline(id).is_some_and(|deadline| Utc::now() < deadline) =>
                {
                    continue;
                }
                Task::Await(_) => {
                    let cause = if is_away {
                        "no answer came before the deadline"
                    } else {
                        "tribunal ended while it worked"
                    };
                    return self
                        .interrupt(case, &task, &format!("`{}`: {cause}", worker.unwrap_or_default()))
                        .map(|()| true);
                }
                Task::Dispatch(call) => match self.dispatch(case, call.clone()) {
                    Ok(_) if is_away => return Ok(true),
                    Ok((id, work)) => (Task::Await(id), work),
                    // It is this seat's trouble alone: the others' answers have been paid for.
                    Err(error) => (Task::Dispatch(call), std::future::ready(Err(error)).boxed_local()),
                },
                Task::Check | Task::Examine(_) => {
                    (task.clone(), self.clerk(Rc::new(case.clone()), task, worker.as_deref()))
                }
            };
            busy.insert(worker.clone());
            jobs.push(work.map(|result| (task, worker, result)).boxed_local());
            return Ok(true);
        }
        Ok(false)
    }

    /// Records a dispatch, and gives the work of it, not yet begun.
    fn dispatch(&self, case: &mut Case, call: Call) -> Result<(Digest, Work<'_>)> {
        let brief = brief(case, self.ledger, self.site, &call)?;
        let mut blobs = Blobs::default();
        let packet = blobs.add(to_json(&brief.packet));
        let id = self.ledger.append(
            case,
            self.key,
            Body::Dispatched(Dispatch { call: call.clone(), packet }),
            &blobs,
        )?;
        let work = async move {
            let again = if call.attempt > 1 { format!(", try {}", call.attempt) } else { String::new() };
            let again = call.pass.map(|pass| format!(", further pass {pass}")).unwrap_or_default() + &again;
            let what = format!("{} ({}), round {}{again}", call.step, brief.seat.agent.label(), call.round);
            (self.progress)(Progress::Began { who: Some(&call.seat), what });
            let tell = |line| (self.progress)(Progress::Note(format!("  {}: {line}", call.seat)));
            let (answered, blobs) = self.site.sit(&brief, &tell).await?;
            Ok((Body::Answered(Box::new(answered)), blobs))
        };
        Ok((id, work.boxed_local()))
    }

    fn clerk(&self, case: Rc<Case>, task: Task, who: Option<&str>) -> Work<'_> {
        let what = if task == Task::Check { "running the checks" } else { "testing its evidence" };
        (self.progress)(Progress::Began { who, what: what.into() });
        let work = async move {
            let tree = case.tree().ok_or_else(|| Error::failure("nothing has been offered"))?;
            let clerk = Clerk::new(self.site, self.ledger, &case, (&case.terms().base, tree), self.progress);
            match task {
                Task::Examine(id) => {
                    clerk.examine(id).await.map(|(examination, blobs)| (Body::Examined(examination), blobs))
                }
                _ => clerk.check().await.map(|(checked, blobs)| (Body::Checked(checked), blobs)),
            }
        };
        work.boxed_local()
    }

    fn record(
        &self,
        case: &mut Case,
        task: &Task,
        who: Option<&str>,
        body: Body,
        blobs: &Blobs,
    ) -> Result<()> {
        if let (Task::Await(dispatch), Body::Answered(answered), Some(seat)) = (task, &body, who) {
            let keys = (&self.key.for_seat(seat), self.key);
            self.ledger
                .advance(case, |writer, case| writer.answer(case, *dispatch, keys, body.clone(), blobs))?;
            if let Some((sent, log)) = case.dispatch(*dispatch).zip(blobs.0.get(&answered.log)) {
                (self.progress)(Progress::Answered { call: &sent.call, answered, log, case });
            }
            return Ok(());
        }
        let how = match &body {
            Body::Checked(checked) if checked.setup_failed() => Some("`setup` failed".into()),
            Body::Checked(checked) if !checked.checks.is_empty() => {
                let passed = checked.checks.iter().filter(|check| check.run.passed()).count();
                Some(format!("{passed} of {} passed", checked.checks.len()))
            }
            _ => None,
        };
        self.ledger.append(case, self.key, body, blobs)?;
        (self.progress)(Progress::Ended { who, how });
        Ok(())
    }

    fn interrupt(&self, case: &mut Case, task: &Task, cause: &str) -> Result<()> {
        let dispatch = match task {
            Task::Await(dispatch) => Some(*dispatch),
            Task::Check => None,
            // Nothing was paid for, so it is simply done again.
            Task::Dispatch(_) | Task::Examine(_) | Task::Offer(_) | Task::Group => return Ok(()),
        };
        let body = Body::Interrupted(Interruption {
            dispatch,
            cause: self.site.mask.text(split_last_words(cause).0).into(),
        });
        self.ledger.append(case, self.key, body, &Blobs::default()).map(drop)
    }

    /// After a signal: notes each dispatch that was cut off.
    fn stop(&self, case: &mut Case, busy: &BTreeSet<Worker>) -> Result<()> {
        let open =
            case.dispatches.iter().filter(|d| d.end.is_none() && busy.contains(&Some(d.call.seat.clone())));
        for (id, seat) in open.map(|dispatch| (dispatch.id, dispatch.call.seat.clone())).collect::<Vec<_>>() {
            self.interrupt(case, &Task::Await(id), &format!("`{seat}`: stopped by a signal"))?;
        }
        if case.next() == Next::Rest { Ok(()) } else { Err(Error::failure("stopped by a signal")) }
    }

    pub fn offer(&self, case: &mut Case, candidate: &Candidate) -> Result<()> {
        let offering =
            Offering::new(&self.site.workshop.repo, self.ledger, &self.site.mask, case, candidate)?;
        offering.record(case, self.key, self.progress)
    }
}

/// Listening for SIGHUP would undo `nohup`. Only Linux says which signals are ignored.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or(!std::io::IsTerminal::is_terminal(&std::io::stderr()), |signals| signals & 1 == 1)
}
