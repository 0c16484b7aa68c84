//! `witness`.

use clap::Args;

use super::Exit;
use super::context::{Context, tell};
use crate::error::{Error, Result};
use crate::events::Holder;
use crate::gate::gather::known_signers;
use crate::github::{Api, witness};
use crate::settings::{Layer, Permission, Signer};
use crate::share::{self, Narrow};
use crate::view::words::{brief, plain};

/// Sign the approving reviews and `/tribunal` comments of a GitHub pull request. The token is in GH_TOKEN
#[derive(Args)]
pub struct Witness {
    /// The pull request's number
    number: u64,
    /// OWNER/NAME
    #[arg(long, env = "GITHUB_REPOSITORY")]
    repository: String,
    /// The address of GitHub's API
    #[arg(long, env = "GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com")]
    api: String,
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
        let token = std::env::var("GH_TOKEN").or_else(|_| std::env::var("GITHUB_TOKEN"));
        let token = token.map_err(|_| Error::input("there is no token for GitHub").hint("set GH_TOKEN"))?;
        let api = Api::new(&self.api, &self.repository, token, &tell);
        let witness = witness::Witness {
            session: &session,
            api: &api,
            number: self.number,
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
