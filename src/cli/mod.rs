//! The command line. Results go to stdout, and progress and errors to stderr.

mod ask;
mod cases;
mod checkpoint;
mod context;
mod decide;
mod demo;
mod doctor;
mod elsewhere;
mod exam;
mod export;
mod fixing;
mod forget;
mod gate;
mod internal;
mod log;
mod mutants;
mod naming;
mod progress;
mod pull_request;
mod replay;
mod screen;
mod setup;
mod sharing;
mod show;
mod stats;
mod tables;
mod what_if;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use console::style;

use crate::error::{Error, ErrorKind, Result};
use crate::pure::events::WallKind;
use crate::pure::words::plain;
use crate::work::sandbox::block_on;
use context::Context;

/// The fixed exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Passed = 0,
    Failure = 1,
    Usage = 2,
    Caveats = 3,
    Iterate = 4,
    Block = 5,
    Escalate = 6,
    Waiting = 7,
}

const AFTER_HELP: &str = "\
Examples:
  tribunal review                       Judge the working tree against the merge base
  tribunal repro F1                     Try a finding's script on your files
  tribunal fix                          Have an agent fix what the review found
  tribunal run \"Add rate limiting\"      Have an agent build it, and loop to a verdict
  tribunal gate v1.4.0..v1.5.0          Was every commit of the release reviewed?
  tribunal replay                       Check the record and recompute every verdict

Exit codes:
  0 SHIP, or passed   1 failure, or a closed gate   2 wrong usage or input   3 SHIP_WITH_CAVEATS
  4 ITERATE           5 BLOCK                       6 ESCALATE               7 waiting for an answer";

/// Independent, signed and replayable verdicts on work written by AI agents
#[derive(Parser)]
#[command(name = "tribunal", version, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Globals {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// The ledger [default: tribunal/ledger.db in git's common directory]
    #[arg(long, global = true, value_name = "FILE")]
    ledger: Option<PathBuf>,
    /// The sandbox around agents, checks and scripts [default: the strongest that holds here]
    #[arg(
        long = "sandbox",
        alias = "wall",
        value_name = "KIND",
        global = true,
        env = "TRIBUNAL_WALL",
        hide_env_values = true
    )]
    wall: Option<WallKind>,
}

#[derive(Subcommand)]
enum Command {
    Review(cases::Review),
    Run(cases::Run),
    Freeze(cases::Freeze),
    Resume(cases::Resume),
    Repro(fixing::Repro),
    Fix(fixing::Fix),
    Decide(decide::Decide),
    Mutants(mutants::Mutants),
    Log(log::Log),
    Show(show::Show),
    Replay(replay::Replay),
    Checkpoint(checkpoint::Checkpoint),
    Gate(gate::Gate),
    Carry(gate::Carry),
    Retire(gate::Retire),
    Comment(pull_request::Comment),
    Witness(pull_request::Witness),
    Export(export::Export),
    Stats(stats::Stats),
    Exam(exam::Exam),
    Push(sharing::Push),
    Pull(sharing::Pull),
    Import(sharing::Import),
    Forget(forget::Forget),
    Prune(forget::Prune),
    Handoff(elsewhere::Handoff),
    Answer(elsewhere::Answer),
    Submit(elsewhere::Submit),
    /// Print your public key, making one on first use
    Key {
        /// As PEM, which cosign and openssl take
        #[arg(long)]
        pem: bool,
    },
    Init(setup::Init),
    Draft(setup::Draft),
    Doctor(doctor::Doctor),
    Demo(demo::Demo),
    Schema(setup::Schema),
    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    if let Some(code) = internal::run() {
        return code;
    }
    let Cli { globals, command } = Cli::parse();
    let exit = run(globals, command).unwrap_or_else(|error| {
        report(&error);
        if error.kind == ErrorKind::Input { Exit::Usage } else { Exit::Failure }
    });
    ExitCode::from(exit as u8)
}

fn run(globals: Globals, command: Command) -> Result<Exit> {
    if std::env::var_os(crate::work::agent::INSIDE_VARIABLE).is_some() {
        let error = Error::input("this is running inside a reviewer or doer of another tribunal");
        return Err(error.hint(
            "no role may start a tribunal on its own output: give your answer, and the work will be judged",
        ));
    }
    let context = &Context::new(globals)?;
    match command {
        Command::Review(command) => block_on(command.run(context)),
        Command::Run(command) => block_on(command.run(context)),
        Command::Freeze(command) => command.run(context),
        Command::Resume(command) => block_on(command.run(context)),
        Command::Decide(command) => command.run(context),
        Command::Exam(command) => block_on(command.run(context)),
        Command::Repro(command) => block_on(command.run(context)),
        Command::Fix(command) => block_on(command.run(context)),
        Command::Comment(command) => command.run(context),
        Command::Mutants(command) => command.run(context),
        Command::Log(command) => command.run(context),
        Command::Show(command) => command.run(context),
        Command::Replay(command) => command.run(context),
        Command::Checkpoint(command) => command.run(context),
        Command::Gate(command) => command.run(context),
        Command::Carry(command) => block_on(command.run(context)),
        Command::Retire(command) => command.run(context),
        Command::Witness(command) => command.run(context),
        Command::Export(command) => command.run(context),
        Command::Stats(command) => command.run(context),
        Command::Push(command) => command.run(context),
        Command::Pull(command) => command.run(context),
        Command::Import(command) => command.run(context),
        Command::Forget(command) => command.run(context),
        Command::Prune(command) => command.run(context),
        Command::Handoff(command) => command.run(context),
        Command::Answer(command) => block_on(command.run(context)),
        Command::Submit(command) => block_on(command.run(context)),
        Command::Init(command) => command.run(context),
        Command::Draft(command) => block_on(command.run(context)),
        Command::Doctor(command) => block_on(command.run(context)),
        Command::Demo(command) => command.run(context),
        Command::Schema(command) => command.run(),
        Command::Key { pem } => {
            let key = context.home.key()?.public();
            context.finish(&serde_json::json!({ "key": key, "fingerprint": key.fingerprint() }), || {
                if pem { crate::show::export::attestation::public_pem(key) } else { key.to_string() }
            })
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tribunal", &mut script);
            context::print(script).map(|()| Exit::Passed)
        }
    }
}

fn report(error: &Error) {
    context::tell(format!("{} {}", style("error:").for_stderr().red().bold(), plain(&error.message)));
    error.hint.iter().for_each(|hint| {
        context::tell(format!("{} {}", style("next:").for_stderr().cyan().bold(), plain(hint)))
    });
}
