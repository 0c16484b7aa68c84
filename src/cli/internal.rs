//! The hidden subcommands by which tribunal runs parts of itself as other processes.

use std::io::Read;
use std::process::ExitCode;

use clap::Parser;

use super::context::{print, tell};
use crate::builtin::{self, api};
use crate::error::{Context, Error, Result};
use crate::events::to_json;
use crate::wall::{comforts, supervisor};

#[derive(Parser)]
enum Seat {
    Api(api::Endpoint),
}

/// None unless this process was started as one of them.
pub fn run() -> Option<ExitCode> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    match arguments.first()?.to_str()? {
        supervisor::SUBCOMMAND => Some(supervisor::supervise(arguments.get(1)?.as_ref()).into()),
        comforts::SUBCOMMAND => {
            Some(print(comforts::lacking().join(", ")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
        }
        builtin::SUBCOMMAND => Some(sit(Seat::parse_from(arguments)).map_or_else(
            |error| {
                tell(error.message);
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )),
        _ => None,
    }
}

fn sit(Seat::Api(endpoint): Seat) -> Result<()> {
    let mut input = String::new();
    std::io::stdin().read_to_string(&mut input).or_fail("cannot read the input")?;
    let report = api::converse(&endpoint, &input);
    print(to_json(&report))?;
    report.failure.map_or(Ok(()), |failure| Err(Error::failure(failure.error)))
}
