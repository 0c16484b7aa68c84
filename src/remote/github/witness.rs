//! Signing that a GitHub user approved or decided something. Running it again signs nothing twice.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::command::{Command, commands};
use super::{Api, Comment, Pull, Review, User};
use crate::error::{Error, ErrorKind, Result};
use crate::pure::events::{Approval, Blobs, Body, Event, Holder, Oid, Ruling, Speaker, Witnessed, Word};
use crate::pure::rules::{Case, Record};
use crate::pure::words::flag;
use crate::store::ledger::Topic;
use crate::store::settings::{Permission, Signer};
use crate::work::run::{Session, Signing};

/// What became of one review or command.
#[derive(Debug, Serialize)]
pub struct Heard {
    pub login: String,
    pub source: String,
    pub signed: bool,
    pub what: String,
}

pub struct Witness<'a> {
    pub session: &'a Session<'a>,
    pub api: &'a Api<'a>,
    pub number: u64,
    /// The signers of a branch of the repository.
    pub signers: &'a dyn Fn(&str) -> Result<Vec<Signer>>,
    /// Completes the ledger, before a retired signer's records are listed or a commit is overridden.
    pub pull_everything: &'a dyn Fn() -> Result<()>,
}

struct Sitting<'a> {
    witness: &'a Witness<'a>,
    pull: Pull,
    signers: Vec<Signer>,
    authors: Vec<u64>,
    heard: Vec<Heard>,
}

impl Witness<'_> {
    pub fn hear(&self) -> Result<Vec<Heard>> {
        let (api, number) = (self.api, self.number);
        let pull: Pull = api.one(&format!("pulls/{number}"))?;
        // What is said after a merge changes nothing that the gate has answered.
        if pull.state != "open" {
            return Ok(Vec::new());
        }
        let (signers, authors) = ((self.signers)(&pull.base.branch)?, pull.authors(api, number)?);
        let comments: Vec<Comment> = api.all(&format!("issues/{number}/comments"))?;
        let reviews: Vec<Review> = api.all(&format!("pulls/{number}/reviews"))?;
        let mut sitting = Sitting { witness: self, pull, signers, authors, heard: Vec::new() };
        // Rulings first, so that an approval covers those that were made before it.
        for comment in &comments {
            sitting.hear_comment(comment)?;
        }
        sitting.hear_reviews(&reviews)?;
        Ok(sitting.heard)
    }
}

impl<'a> Sitting<'a> {
    fn session(&self) -> &'a Session<'a> {
        self.witness.session
    }

    fn note(&mut self, user: &User, source: &str, signed: bool, what: impl ToString) {
        self.heard.push(Heard {
            login: user.login.clone(),
            source: source.into(),
            signed,
            what: what.to_string(),
        });
    }

    fn refusal(&self, user: &User) -> Option<String> {
        if !user.is_a_person() {
            return Some("bots never count".into());
        }
        let may = self.signers.iter().any(|signer| signer.allows(Holder::User(user.id), Permission::Approve));
        (!may).then(|| format!("no signer with `github = {}` may approve", user.id))
    }

    fn signing(
        &self,
        user: &User,
        commit: &Oid,
        (source, said): (&str, DateTime<Utc>),
        reason: &str,
    ) -> Signing<'a> {
        let (login, authors) = (user.login.clone(), self.authors.clone());
        let witnessed =
            Witnessed { user: user.id, login, commit: commit.clone(), source: source.into(), said, authors };
        let session = self.session();
        Signing {
            key: &session.key,
            speaker: Some(Speaker::Witnessed(witnessed)),
            reason: session.mask.text(reason).into(),
        }
    }

    /// The cases of this pull request and any others on `trees`, oldest first.
    fn cases(&self, trees: &[&Oid]) -> Result<Vec<Case>> {
        let ledger = &self.session().ledger;
        let mut ids =
            BTreeSet::from_iter(ledger.about(Topic::Branch(&format!("pull/{}", self.witness.number)), 200)?);
        for tree in trees {
            ids.extend(ledger.on_tree(tree)?);
        }
        let mut cases = Vec::new();
        for id in ids {
            cases.extend(ledger.record(id)?.into_case());
        }
        cases.sort_by_key(|case| case.opened);
        Ok(cases)
    }

    /// Whether this key has signed it already. Another's word may have stopped counting.
    fn is_signed(&self, word: &Word, source: &str) -> bool {
        word.hand.key == self.session().key.public()
            && word.witnessed().is_some_and(|seen| seen.source == source)
    }

    fn approve(&self, case: &Case, tree: &Oid, signing: &Signing) -> Result<()> {
        self.prepare_lists(case, tree)?;
        self.session().approve_tree(case, tree, signing).map(drop)
    }

    fn prepare_lists(&self, case: &Case, tree: &Oid) -> Result<()> {
        if self.session().retired_by(&case.terms().base, tree)?.is_empty() {
            Ok(())
        } else {
            (self.witness.pull_everything)()
        }
    }

    fn hear_comment(&mut self, comment: &Comment) -> Result<()> {
        let Some(user) = &comment.user else { return Ok(()) };
        let mut refusal = self.refusal(user);
        if comment.performed_via_github_app.is_some() {
            refusal = Some("an app wrote it, and bots never count".into());
        } else if comment.updated_at != comment.created_at {
            // Anyone who can write to the repository can edit another's comment.
            refusal = refusal.or(Some("it was edited; write a new one".into()));
        }
        for (line, command) in commands(comment.body.as_deref().unwrap_or_default()).enumerate() {
            let source = if line == 0 {
                comment.html_url.clone()
            } else {
                format!("{} {}", comment.html_url, line + 1)
            };
            let done = match (&refusal, command) {
                (Some(why), _) => Err(Error::input(why)),
                (None, Err(why)) => Err(Error::input(why)),
                (None, Ok(command)) => self.obey(user, &command, (&source, comment.created_at)),
            };
            match done {
                Ok(Some(what)) => self.note(user, &source, true, what),
                Ok(None) => {}
                Err(error) if error.kind == ErrorKind::Input => self.note(user, &source, false, error),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Gives what was signed, unless it had been.
    fn obey(
        &self,
        user: &User,
        command: &Command,
        (source, said): (&str, DateTime<Utc>),
    ) -> Result<Option<String>> {
        let (session, ledger) = (self.session(), &self.session().ledger);
        if let (Ruling::Override, Ok(commit)) = (&command.ruling, command.case.parse::<Oid>())
            && session.repo.has_object(&commit)?
        {
            return self.override_commit(
                &commit,
                &self.signing(user, &commit, (source, said), command.reason),
                source,
            );
        }
        let case = ledger.case(ledger.find(command.case)?)?;
        let mut events = ledger.events(case.id)?;
        let is_later =
            |body: &[u8]| serde_json::from_slice::<Event>(body).is_ok_and(|event| event.time > said);
        events.truncate(events.iter().position(|event| is_later(&event.signed.body)).unwrap_or(events.len()));
        let then = ledger.fold(&events, |_, _| Ok(()))?.and_then(Record::into_case);
        let then = then.ok_or_else(|| Error::input("it is older than the case"))?;
        let signing = self.signing(user, &self.pull.head.sha, (source, said), command.reason);
        let done = format!("{} in case {}", flag(&command.ruling).trim_start_matches('-'), case.id.short());

        if command.ruling == Ruling::Accept {
            let tree = then.judged_tree().ok_or_else(|| Error::input("the case had no tree yet"))?;
            if case.approvals.iter().any(|approval| self.is_signed(&approval.word, source)) {
                return Ok(None);
            }
            return self.approve(&case, tree, &signing).map(|()| Some(done));
        }
        let (case, ruling) = self.addressee(case, &then, &command.ruling)?;
        let is_made = |word: &Word| word.witnessed().is_some_and(|seen| seen.source == source);
        let inherited = case.findings.iter().filter_map(|finding| finding.ruled.as_ref());
        if case.decisions.iter().any(|made| is_made(&made.word))
            || inherited.into_iter().any(|ruled| ruled.by.user == Some(user.id) && ruled.time == said)
        {
            return Ok(None);
        }
        if finding_of(&ruling).is_none() && case.work != then.work {
            return Err(Error::input("the case has gone on since; say it again if it still holds"));
        }
        if let Some(tree) = case.tree().filter(|_| ruling == Ruling::Override) {
            self.prepare_lists(&case, tree)?;
        }
        session.decide_as(case.id, vec![ruling], &signing).map(|_| Some(done))
    }

    fn override_commit(&self, commit: &Oid, signing: &Signing, source: &str) -> Result<Option<String>> {
        let (session, ledger) = (self.session(), &self.session().ledger);
        (self.witness.pull_everything)()?;
        for id in ledger.on_tree(&session.repo.tree_of(commit)?)? {
            if ledger.record(id)?.words().iter().any(|word| self.is_signed(word, source)) {
                return Ok(None);
            }
        }
        let mut speaker = signing.speaker.clone();
        // The commit need not be the pull request's, so neither need its authors be.
        if let Some(Speaker::Witnessed(witnessed)) = &mut speaker {
            let seen: serde_json::Value = self.witness.api.one(&format!("commits/{commit}"))?;
            witnessed.authors =
                Vec::from_iter(seen["author"]["id"].as_u64().filter(|_| seen["author"]["type"] == "User"));
        }
        session.override_commit(
            commit,
            &Signing { speaker, reason: signing.reason.clone(), key: signing.key },
        )?;
        Ok(Some(format!("override of commit {}", commit.short())))
    }

    /// The case to rule in: the one that was named or, where this key may not decide there, a later one with the finding.
    fn addressee(&self, case: Case, then: &Case, ruling: &Ruling) -> Result<(Case, Ruling)> {
        let Some(id) = finding_of(ruling) else { return Ok((case, ruling.clone())) };
        let finding =
            then.finding(id).ok_or_else(|| Error::input(format!("the case had no finding {id} yet")))?;
        let (ledger, key) = (&self.session().ledger, self.session().key.public());
        if !case.may_decide(key) {
            for heir in ledger.holders(finding, &case)? {
                let heir = ledger.case(heir)?;
                let same = heir.findings.iter().find(|one| one.key == finding.key).map(|one| one.id);
                if let Some(id) = same.filter(|_| heir.may_decide(key)) {
                    let ruling = match ruling {
                        Ruling::Fix(_) => Ruling::Fix(id),
                        Ruling::Defer(_) => Ruling::Defer(id),
                        _ => Ruling::Dismiss(id.to_string()),
                    };
                    return Ok((heir, ruling));
                }
            }
        }
        Ok((case, ruling.clone()))
    }

    fn hear_reviews(&mut self, reviews: &[Review]) -> Result<()> {
        // They come oldest first. A user's approvals stand until they ask for changes, or one is dismissed.
        let mut standing: BTreeMap<u64, Vec<&Review>> = BTreeMap::new();
        for review in reviews {
            let Some(user) = &review.user else { continue };
            match review.state.as_str() {
                "APPROVED" => standing.entry(user.id).or_default().push(review),
                "CHANGES_REQUESTED" | "DISMISSED" => drop(standing.remove(&user.id)),
                _ => {}
            }
        }
        let standing: Vec<&Review> = standing.into_values().flatten().collect();
        for review in &standing {
            self.hear_approval(review)?;
        }
        for review in
            reviews.iter().filter(|review| standing.iter().all(|kept| kept.html_url != review.html_url))
        {
            self.withdraw(review)?;
        }
        Ok(())
    }

    fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let repo = &self.session().repo;
        if let Some(commit) = repo.find_commit(commit.as_str())? {
            return repo.tree_of(&commit);
        }
        let commit: serde_json::Value = self.witness.api.one(&format!("git/commits/{commit}"))?;
        crate::store::git::parse_id(commit["tree"]["sha"].as_str().unwrap_or_default())
    }

    fn hear_approval(&mut self, review: &Review) -> Result<()> {
        let (Some(user), Some(commit), Some(said)) = (&review.user, &review.commit_id, review.submitted_at)
        else {
            return Ok(());
        };
        if let Some(why) = self.refusal(user) {
            self.note(user, &review.html_url, false, why);
            return Ok(());
        }
        let tree = self.tree_of(commit)?;
        let mut cases = self.cases(&[&tree])?;
        cases.retain(|case| case.artifacts.iter().any(|artifact| artifact.offer.tree == tree));
        // Against another base, as after the pull request is pointed elsewhere, the same tree is another change.
        let branch = Some(format!("pull/{}", self.witness.number));
        let own: Vec<&Case> = cases.iter().filter(|case| case.frozen.branch == branch).collect();
        let seen = own.iter().rfind(|case| case.opened <= said).or(own.first());
        let base = match seen {
            Some(case) => Some(case.terms().base.clone()),
            None => self.fork_of(commit)?,
        };
        for case in cases.iter().filter(|case| Some(&case.terms().base) == base.as_ref()) {
            if !case.approvals.iter().any(|approval| self.is_signed(&approval.word, &review.html_url)) {
                let reason = review
                    .body
                    .as_deref()
                    .filter(|body| !body.trim().is_empty())
                    .unwrap_or("Approved on GitHub");
                self.approve(case, &tree, &self.signing(user, commit, (&review.html_url, said), reason))?;
                self.note(user, &review.html_url, true, format!("approval of case {}", case.id.short()));
            }
        }
        Ok(())
    }

    /// The tree at which `commit` leaves the base branch.
    fn fork_of(&self, commit: &Oid) -> Result<Option<Oid>> {
        let repo = &self.session().repo;
        if !repo.has_object(commit)? || !repo.has_object(&self.pull.base.sha)? {
            return Ok(None);
        }
        repo.merge_base(&self.pull.base.sha, commit)?.map(|fork| repo.tree_of(&fork)).transpose()
    }

    fn withdraw(&mut self, review: &Review) -> Result<()> {
        let (Some(user), "APPROVED" | "DISMISSED") = (&review.user, review.state.as_str()) else {
            return Ok(());
        };
        let tree = review.commit_id.as_ref().map(|commit| self.tree_of(commit)).transpose()?;
        for case in self.cases(&Vec::from_iter(&tree))? {
            for given in &case.approvals {
                let Some(seen) = given.word.witnessed().filter(|seen| seen.source == review.html_url) else {
                    continue;
                };
                let Signing { key, speaker, reason } = self.signing(
                    user,
                    &seen.commit,
                    (&seen.source, Utc::now()),
                    "No longer approved on GitHub",
                );
                let (tree, withdraws) = (given.tree.clone(), Some(given.record));
                let withdrawal =
                    Approval { case: case.id, tree, covers: Vec::new(), withdraws, reason, speaker };
                self.session().ledger.start(key, Body::Approved(Box::new(withdrawal)), &Blobs::default())?;
                self.note(
                    user,
                    &review.html_url,
                    true,
                    format!("withdrawal of an approval of case {}", case.id.short()),
                );
            }
        }
        Ok(())
    }
}

fn finding_of(ruling: &Ruling) -> Option<crate::pure::events::FindingId> {
    match ruling {
        Ruling::Fix(id) | Ruling::Defer(id) => Some(*id),
        Ruling::Dismiss(id) => id.parse().ok(),
        _ => None,
    }
}
