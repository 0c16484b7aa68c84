//! The hidden subcommands by which tribunal runs parts of itself as other processes.

use std::process::ExitCode;

use clap::Parser;

use super::context::{print, tell};
use crate::error::{Context, Error, Result};
use crate::pure::events::to_json;
use crate::work::model::api;
use crate::work::model::mcp;
use crate::work::model::tools::Try;
use crate::work::sandbox::{comforts, supervisor};

#[derive(Parser)]
enum Seat {
    Api(api::Endpoint),
    Mcp {
        #[arg(long)]
        files: bool,
    },
    /// Tries the script on standard input.
    Try {
        #[arg(long)]
        base: bool,
    },
}

/// None unless this process was started as one of them.
pub fn run() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match arguments.first()?.to_str()? {
        supervisor::SUBCOMMAND => Some(supervisor::supervise(arguments.get(1)?.as_ref()).into()),
        comforts::SUBCOMMAND => {
            Some(print(comforts::lacking().join(", ")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
        }
        crate::work::model::SUBCOMMAND => Some(sit(Seat::parse_from(arguments)).map_or_else(
            |error| {
                tell(error.message);
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )),
        _ => None,
    }
}

fn sit(seat: Seat) -> Result<()> {
    let input = || std::io::read_to_string(std::io::stdin()).or_fail("cannot read the input");
    match seat {
        Seat::Api(endpoint) => {
            let report = api::converse(&endpoint, &input()?);
            print(to_json(&report))?;
            report.failure.map_or(Ok(()), |failure| Err(Error::failure(failure.error)))
        }
        Seat::Mcp { files } => {
            let mut replies =
                std::io::stdin().lines().map_while(Result::ok).filter_map(|line| mcp::reply(&line, files));
            replies.try_for_each(|reply| print(format!("{reply}\n")))
        }
        Seat::Try { base } => print(Try { script: input()?, on_base: base }.send().or_fail("cannot try it")?),
    }
}
