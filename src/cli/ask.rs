//! At a terminal: an ESCALATE's questions, one by one.

use std::io::IsTerminal;

use console::{Term, style};

use crate::error::{Context, Result};
use crate::pure::events::{Decision, Ruling, Verdict};
use crate::pure::rules::{Case, Choice, Move};
use crate::pure::words::plain;
use crate::show::view::{NextView, reasons};
use crate::work::run::Session;

/// Asks, and signs each answer. Gives the case if anything was decided.
pub fn decisions(session: &Session, case: &Case) -> Result<Option<Case>> {
    let is_attended =
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
    if !is_attended || std::env::var_os("CI").is_some() || !case.may_decide(session.key.public()) {
        return Ok(None);
    }
    let (mut case, mut skipped, before) = (case.clone(), Vec::new(), case.events);
    while let Some(judgement) =
        case.verdict().filter(|judgement| judgement.verdict == Verdict::Escalate && case.ending.is_none())
    {
        let choices = case.choices();
        let Some(about) =
            choices.iter().filter_map(|choice| choice.about.clone()).find(|about| !skipped.contains(about))
        else {
            break;
        };
        let (lead, subject) = reasons::describe(&case, judgement, &about);
        let title = subject
            .as_ref()
            .and_then(|id| case.finding(id.parse().ok()?))
            .map(|finding| finding.claim.title.to_string());
        let question = [Some(lead), subject, title].into_iter().flatten().collect::<Vec<_>>().join(": ");
        let options: Vec<&Choice> =
            choices.iter().filter(|choice| choice.about.as_ref() == Some(&about)).collect();
        let answer = ask(&case, &question, &options);
        if answer.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::Interrupted) {
            // Ctrl-C: what was decided stays, and nothing more is run.
            return Ok(None);
        }
        match answer.or_fail("cannot use the terminal")? {
            Some(decision) => case = session.decide(case.id, &session.key, decision)?,
            None => skipped.push(about),
        }
    }
    Ok((case.events > before).then_some(case))
}

fn ask(case: &Case, question: &str, options: &[&Choice]) -> std::io::Result<Option<Decision>> {
    let terminal = Term::stderr();
    let line = |prompt: &str| {
        terminal.write_str(prompt).and_then(|()| terminal.read_line()).map(|line| line.trim().to_owned())
    };
    terminal.write_line(&format!("\n{}", style(plain(question)).for_stderr().bold()))?;
    for (number, choice) in (1..).zip(options) {
        terminal.write_line(&format!("  {number}. {}", plain(&NextView::of(case, choice).what)))?;
    }
    let chosen = line("Choose a number, or press Enter to leave it: ")?.parse::<usize>().ok();
    let Some(Move::Decide(rulings)) =
        chosen.and_then(|number| options.get(number.checked_sub(1)?)).map(|choice| &choice.action)
    else {
        return Ok(None);
    };
    let mut rulings = rulings.clone();
    for ruling in &mut rulings {
        if let Ruling::Answer(answer) = ruling {
            *answer = line("Your answer: ")?.into();
        }
    }
    let reason = line("Your reason, which is signed: ")?;
    Ok((!reason.is_empty()).then_some(Decision::new(rulings, reason)))
}
