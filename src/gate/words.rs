//! Each fault in words, with the command that mends it.

use super::decision::{Distrust, Fault, Flaw, Shortfall};
use super::{Commit, Problem};
use crate::pure::events::Holder;
use crate::pure::words::{brief, count};

impl Commit {
    pub fn review_command(&self) -> String {
        let base = self.parent.iter().map(|parent| format!(" --base {}", parent.short())).collect::<String>();
        format!("tribunal review{base} --head {}", self.id.short())
    }

    fn override_command(&self) -> String {
        format!("tribunal decide --commit {} --override --reason WHY", self.id.short())
    }
}

impl Fault {
    pub fn problem(&self, commit: &Commit) -> Problem {
        Problem { reason: self.to_string(), command: self.command(commit) }
    }

    fn command(&self, commit: &Commit) -> String {
        let flaw = match self {
            Self::Case(_, flaw) | Self::Carry(_, flaw) | Self::Override(flaw) => Some(flaw),
            _ => None,
        };
        if let Some(Flaw::Signer(distrust) | Flaw::Decider(distrust)) = flaw
            && let Distrust::Retired { holder, record, has_list, .. } = distrust
        {
            let which = if *has_list { format!(" --record {}", record.short()) } else { String::new() };
            return format!("tribunal retire {holder}{which} --reason WHY");
        }
        match self {
            Self::Newer(_) | Self::Missing(_) => "tribunal pull".into(),
            Self::Broken(..) => "tribunal replay".into(),
            Self::Forked(_) | Self::Blocked(_) | Self::BrokenPolicy(_) | Self::Override(_) => {
                commit.override_command()
            }
            Self::MidRound(id) | Self::Case(id, Flaw::NoVerdict) => format!("tribunal resume {}", id.short()),
            Self::Defect { case, finding, .. } => {
                format!("tribunal decide {} --dismiss {finding} --reason WHY", case.short())
            }
            Self::Case(id, Flaw::Gave(_)) => format!("tribunal show {}", id.short()),
            Self::Case(id, Flaw::Overridden(_)) => {
                format!("tribunal decide {} --override --reason WHY", id.short())
            }
            Self::Case(id, _) if self.awaits_an_approver() => {
                format!("tribunal decide {} --accept --reason WHY", id.short())
            }
            Self::Carry(_, Flaw::Signer(_) | Flaw::NoWall) => format!("tribunal carry {}", commit.id.short()),
            // The same panel would only give the same case again.
            Self::Case(_, Flaw::Short(Shortfall::NoModel)) => commit.review_command() + " --agent NAME",
            Self::NoCase | Self::Case(..) | Self::Carry(..) => commit.review_command(),
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&match self {
            Self::NoCase => "no case has judged this commit".into(),
            Self::BrokenPolicy(why) => format!("it brings in a policy that cannot be read: {why}"),
            Self::Newer(id) => {
                format!("{}, a record on this tree, is from a newer tribunal: upgrade to read it", id.short())
            }
            Self::Missing(id) => {
                format!("case {}, an earlier one on this tree, is missing from the ledger", id.short())
            }
            Self::Forked(id) => format!("case {} has forked into two histories", id.short()),
            Self::Broken(id, why) => format!("case {} does not replay: {why}", id.short()),
            Self::Blocked(id) => format!("case {} gave this tree a BLOCK", id.short()),
            Self::MidRound(id) => {
                format!(
                    "case {} was left in mid-round, after a reviewer had found a defect in this tree",
                    id.short()
                )
            }
            Self::Defect { case, finding, title } => {
                let title = title.as_deref().unwrap_or("from an earlier version");
                format!(
                    "case {} found a defect in this tree that nobody has ruled out: {finding} {title}",
                    case.short()
                )
            }
            Self::Case(id, Flaw::Signer(distrust)) => format!("case {} was run by {distrust}", id.short()),
            Self::Case(id, flaw) => format!("case {} {}", id.short(), flaw_words(flaw)),
            Self::Carry(id, flaw) => format!("the carry of case {} {}", id.short(), flaw_words(flaw)),
            Self::Override(flaw) => format!("its override {}", flaw_words(flaw)),
        })
    }
}

fn flaw_words(flaw: &Flaw) -> String {
    match flaw {
        Flaw::OtherBase => "judged this tree against another base".into(),
        Flaw::Partial => "judged a plan or some paths, not the commit".into(),
        Flaw::Abandoned => "was abandoned".into(),
        Flaw::Gave(verdict) => format!("gave {verdict}"),
        Flaw::NoVerdict => "has no verdict yet".into(),
        Flaw::MovedOn => "did not pass this tree, but went on to another".into(),
        Flaw::Spent(commit) => {
            format!("is spent: its change has landed before, in commit {}", commit.short())
        }
        Flaw::PassesOver(commit) => format!("never saw commit {}, which this would undo", commit.short()),
        Flaw::Signer(distrust) => format!("was signed by {distrust}"),
        Flaw::Short(shortfall) => shortfall_words(shortfall),
        Flaw::Unaccepted => "has caveats that nobody has accepted".into(),
        Flaw::Decider(distrust) => format!("rests on a decision by {distrust}"),
        Flaw::Overridden(flaw) => flaw_words(flaw),
        Flaw::Approvals { from, have, wanted, own, unknown, outdated } => {
            let mut text = format!("has {have} of the {} that it needs", count(*wanted, "approval"));
            if !from.is_empty() { text += &format!(" from {}", from.join(", ")); }
            let whys = [
                (own, "approved by the person who ran it or wrote the change"),
                (unknown, "approved by someone who may be an author, for all that `emails` and git can tell"),
                (outdated, "approved before a caveat or ruling that stands now"),
            ];
            for (names, why) in whys.into_iter().filter(|(names, _)| !names.is_empty()) {
                text += &format!("; it was {why}: {}", names.join(", "));
            }
            text
        }
        Flaw::ChangesPolicy => {
            "changes the policy (tribunal.toml, a file that it names, or the kept rulings), which needs an approver's approval".into()
        }
        Flaw::NoWall => "ran with no sandbox".into(),
        Flaw::SetupFails => "does not hold on the new base: `setup` fails".into(),
        Flaw::CheckFails(id) => format!("does not hold on the new base: the check `{id}` fails"),
        Flaw::DefectIsBack(id) => format!("does not hold on the new base: {id} is back"),
        Flaw::OtherChange => "is not the judged change on the new base".into(),
    }
}

fn shortfall_words(shortfall: &Shortfall) -> String {
    match shortfall {
        Shortfall::Rules { used, least } => {
            format!("was judged under rules {used}, and the gate asks for rules {least}")
        }
        Shortfall::Check(name) => format!("did not run the check `{name}`"),
        Shortfall::Unmutated(glob) => format!("kept mutants out of `{glob}`, which the project does not"),
        Shortfall::Protect(glob) => format!("did not protect `{glob}`"),
        Shortfall::Setup => "did not run the project's `setup`".into(),
        Shortfall::WiderWall => "let more through the sandbox than the project's `[workspace]` does".into(),
        Shortfall::Protocol { used, wanted } => format!("used the {used} protocol, not {wanted}"),
        Shortfall::Rubric(name) => format!("used a weaker rubric than `{name}`"),
        Shortfall::Seat(name) => format!("did not have the reviewer `{name}` as the project names it"),
        Shortfall::Recipe(name) => format!("did not run `{name}` as the project's `[agents]` does"),
        Shortfall::Criterion(text) => format!("did not have the criterion `{}`", brief(text, 60)),
        Shortfall::Document(path) => format!("did not give its reviewers the project's `{path}`"),
        Shortfall::Generated(glob) => format!("took `{glob}` for generated, which the project does not"),
Shortfall::Effort => "was `quick`, and the project gives this change the effort `full`".into(),
Shortfall::SameFamily => "allowed the doer's own model family".into(),
        Shortfall::NoWall => "ran with no sandbox".into(),
        Shortfall::NoModel => {
            "had no model. To count such cases, commit `mechanical = true` under `[gate]` in the trunk's tribunal.toml; \
             with no agent installed, `tribunal init` writes that".into()
        }
        Shortfall::OneFamily => "was not cross-family; if a reviewer was replaced, `decide --retry` and `resume` give it another round".into(),
    }
}

impl std::fmt::Display for Distrust {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (permission, others) = match self {
            Self::Retired { name, .. } => {
                return write!(
                    f,
                    "{name}, who has retired, and no approver has listed it as from before then"
                );
            }
            Self::MayNot { name, permission, others } => {
                write!(f, "{name}, who may not {permission}")?;
                (permission, others)
            }
            Self::Unknown { holder, permission, others } => {
                let kind = if matches!(holder, Holder::Key(_)) { "key" } else { "GitHub user" };
                write!(f, "an unknown {kind}, {holder}")?;
                (permission, others)
            }
        };
        if others.is_empty() {
            Ok(())
        } else {
            write!(f, " (those who may {permission}: {})", others.join(", "))
        }
    }
}
