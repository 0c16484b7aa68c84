//! Sending and fetching one ref, and nothing that the user's settings would add to it.

use super::Repo;
use crate::error::Result;

const ONLY_THIS: [&str; 3] = ["--quiet", "--no-recurse-submodules", "--end-of-options"];

impl Repo {
    /// The address of a remote that is named; any other word as it is.
    pub fn address_of(&self, remote: &str) -> Result<String> {
        self.git().args(["ls-remote", "--get-url", "--end-of-options", remote]).text()
    }

    pub fn push(&self, remote: &str, refspec: &str) -> Result<()> {
        self.git()
            .args(["push", "--no-verify", "--no-follow-tags"])
            .args(ONLY_THIS)
            .args([remote, refspec])
            .run()
    }

    /// Brings in the objects, and moves no ref.
    pub fn fetch(&self, remote: &str, reference: &str) -> Result<()> {
        self.git()
            .args(["fetch", "--no-tags", "--no-write-fetch-head"])
            .args(ONLY_THIS)
            .args([remote, reference])
            .run()
    }
}
