//! `checkpoint`.

use clap::Args;
use serde_json::json;

use super::Exit;
use super::context::{Context, print};
use crate::error::{Error, Result};
use crate::store::ledger::{self, Ledger, Loss, merkle};

/// Print a signed checkpoint of the ledger, to keep where its operator cannot change it
#[derive(Args)]
#[group(multiple = false)]
pub struct Checkpoint {
    /// Print the proof that event SEQ is in it instead
    #[arg(long, value_name = "SEQ")]
    prove: Option<u64>,
    /// Print the proof that it extends the first SIZE events instead, one hash a line
    #[arg(long, value_name = "SIZE")]
    consistency: Option<u64>,
    /// Print your key as other verifiers of signed notes take it instead
    #[arg(long)]
    verifier_key: bool,
    /// After a restore from backup, or a loss: accept the ledger as it now is, if it replays
    #[arg(long)]
    reset: bool,
}

impl Checkpoint {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (key, home) = (context.home.key()?, &context.home.0);
        let mut ledger = if self.reset { Ledger::create(&context.ledger_path()?) } else { context.ledger() }?;
        if self.reset {
            ledger.replay_all(0, &|_| {})?;
            Loss::accept(home, &ledger)?;
        } else {
            ledger.require_whole(home)?;
        }
        ledger.keep_checkpoints(home, &key)?;
        ledger.keep_checkpoint()?;
        let checkpoint = ledger.checkpoint()?;
        let note = checkpoint.sign(&key);
        let text = match (self.prove, self.consistency) {
            (Some(seq), _) => ledger.prove(seq, &checkpoint, &note)?,
            (_, Some(size)) if size > checkpoint.size => {
                return Err(Error::input(format!("the ledger has only {} events", checkpoint.size)));
            }
            (_, Some(size)) => {
                ledger::Checkpoint::proof_lines(&merkle::consistency_proof(size, checkpoint.size, &ledger)?)
            }
            _ if self.verifier_key => checkpoint.verifier_key(key.public()) + "\n",
            _ => note,
        };
        if context.json {
            return context.finish(
                &json!({ "origin": checkpoint.origin, "size": checkpoint.size, "text": text }),
                String::new,
            );
        }
        print(text).map(|()| Exit::Passed)
    }
}
