//! `comment` and `witness`.

use clap::Args;

use super::Exit;
use super::context::{Context, tell};
use super::naming::find_case;
use crate::error::{Error, Result};
use crate::gate::gather::known_signers;
use crate::pure::events::{Holder, Oid};
use crate::pure::words::{brief, plain};
use crate::remote::github::{Api, Posting, witness};
use crate::remote::share::{self, Audience, Narrow, Outlet, Scope};
use crate::show::export::Archive;
use crate::store::settings::{Layer, Permission, Signer};

#[derive(Args)]
struct PullRequest {
    /// The pull request's number
    number: u64,
    /// OWNER/NAME
    #[arg(long, env = "GITHUB_REPOSITORY")]
    repository: String,
    /// The address of GitHub's API
    #[arg(long, env = "GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com")]
    api: String,
}

impl PullRequest {
    fn api(&self) -> Result<Api<'static>> {
        let token = std::env::var("GH_TOKEN").or_else(|_| std::env::var("GITHUB_TOKEN"));
        let token = token.map_err(|_| Error::input("there is no token for GitHub").hint("set GH_TOKEN"))?;
        Ok(Api::new(&self.api, &self.repository, token, &tell))
    }
}

/// Post a verdict on a GitHub pull request: one summary, and a comment on each problem's line. The token is in GH_TOKEN
#[derive(Args)]
pub struct Comment {
    #[command(flatten)]
    on: PullRequest,
    /// The start of a case's id, or a commit or branch [default: the pull request's last commit]
    case: Option<String>,
}

impl Comment {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (repo, ledger, api) = (context.repo()?, &context.ledger()?, self.on.api()?);
        ledger.require_whole(&context.home.0)?;
        let posting = Posting::open(&api, self.on.number)?;
        let head = repo.find_commit(posting.head().as_str())?;
        let name = self.case.as_deref().or(head.as_ref().map(Oid::as_str)).ok_or_else(|| {
            Error::input(format!(
                "this clone lacks the pull request's last commit, {}",
                posting.head().short()
            ))
            .hint(format!("run `git fetch origin pull/{}/head`", self.on.number))
        })?;
        let id = find_case(context, ledger, Some(name))?;
        let audience = head.iter().fold(Audience::team(repo, &Scope::default())?, Audience::with_commit);
        let outlet = Outlet::new(ledger, audience);
        if !outlet.is_published(id)? {
            let error = Error::input(format!("case {} is on work that has not been pushed", id.short()));
            return Err(error.hint("commit and push that work first"));
        }
        let archive =
            Archive { ledger, trusted: &context.trusted(None)?, repo: Some(repo), outlet: Some(&outlet) };
        let exhibit = archive.exhibit(id)?;
        let is_on_the_head = head.map(|head| repo.tree_of(&head)).transpose()? == exhibit.outcome.tree;
        let posted = posting.post(&exhibit, is_on_the_head)?;
        context.finish(&posted, || {
            let threads =
                [(posted.opened, "opened"), (posted.resolved, "resolved"), (posted.reopened, "reopened")];
            let threads = threads.map(|(number, how)| format!("{number} {how}")).join(", ");
            format!("The summary is {}. Threads: {threads}.", posted.summary)
        })
    }
}

/// Sign the approving reviews and `/tribunal` comments of a GitHub pull request. The token is in GH_TOKEN
#[derive(Args)]
pub struct Witness {
    #[command(flatten)]
    on: PullRequest,
    /// Where to fetch all records from, if an approved change retires a signer
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
}

impl Witness {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let key = session.key.public();
        let require_witness = |signers: Vec<Signer>| {
            if signers.iter().any(|signer| signer.allows(Holder::Key(key), Permission::Witness)) {
                return Ok(signers);
            }
            let error = Error::input(format!("the key {} may not witness", key.fingerprint()));
            Err(error.hint("for approvals on GitHub to count, add `witness` to its `may` on the base branch"))
        };
        require_witness(known_signers(&session.repo)?)?;
        let signers = |branch: &str| {
            let base = session.repo.commit(&format!("refs/remotes/origin/{branch}"))?;
            require_witness(Layer::project(&session.repo, &base)?.settings.signers)
        };
        let pull_everything = || match &self.remote {
            Some(remote) => {
                Narrow::new(&session.ledger, &session.repo, share::remote(&session.repo, remote)?)
                    .pull_everything()
            }
            None => Ok(()),
        };
        let api = self.on.api()?;
        let witness = witness::Witness {
            session: &session,
            api: &api,
            number: self.on.number,
            signers: &signers,
            pull_everything: &pull_everything,
        };
        let heard = witness.hear()?;
        let line = |one: &witness::Heard| {
            let lead = if one.signed { "Signed for" } else { "Not counted for" };
            format!("{lead} @{}: {} ({})", plain(&one.login), brief(&one.what, 300), plain(&one.source))
        };
        context.finish(&heard, || match heard.as_slice() {
            [] => "Nobody has said anything new.".into(),
            _ => heard.iter().map(line).collect::<Vec<_>>().join("\n"),
        })
    }
}
