//! Taking in an answer from elsewhere. One that is refused changes nothing.

use std::path::Path;

use chrono::Utc;

use super::{ANSWER_TYPE, Reply, Results, manual, parse, read_file};
use crate::error::{Error, Result};
use crate::pure::events::{Body, Digest, Link, Seat, Signed, Step, Verifier};
use crate::pure::rules::{Case, DispatchEnd};
use crate::store::ledger::{Blobs, Envelope};
use crate::work::run::{Session, brief};

/// Records the answer in `file`, and gives its case. `unsigned` allows the results of checks.
pub fn submit(session: &Session<'_>, file: &Path, unsigned: bool) -> Result<Case> {
    let bytes = read_file(file)?;
    let in_file = |error: Error| error.at(file.display());
    let taken = if file.extension().is_some_and(|extension| extension == "toml") {
        submit_template(session, file)
    } else if let Ok(results) = parse::<Results>(&bytes, "results") {
        submit_results(session, results, unsigned).map_err(in_file)
    } else {
        parse(&bytes, "an answer").and_then(|envelope| submit_reply(session, &envelope)).map_err(in_file)
    };
    taken.map_err(|error| Error { hint: error.hint.clone().or(Some("nothing was recorded".into())), ..error })
}

fn own_case(session: &Session, id: Digest) -> Result<Case> {
    if !session.ledger.has(id)? {
        return Err(Error::input(format!("it answers case {}, which is not in this ledger", id.short())));
    }
    let case = session.ledger.case(id)?;
    if case.operator == session.key.public() {
        Ok(case)
    } else {
        Err(Error::input("only the key that froze a case can take its answers in"))
    }
}

/// The seat that `dispatch` waits for.
fn awaited(case: &Case, dispatch: Digest) -> Result<(&Seat, Step)> {
    let found = case.dispatch(dispatch).and_then(|found| Some((found, case.seat(&found.call.seat)?)));
    let (found, seat) = found.ok_or_else(|| Error::input("it answers no dispatch of this case"))?;
    let is_late = case.deadline(dispatch).is_some_and(|deadline| Utc::now() > deadline);
    match found.end {
        Some(DispatchEnd::Answered { .. }) => {
            Err(Error::input(format!("`{}` has answered this dispatch already", seat.name)))
        }
        _ if is_late || found.end.is_some() => {
            let error = Error::input(format!("it is too late: the deadline for `{}` has passed", seat.name));
            Err(error.hint(format!("`tribunal resume {}` asks again", case.id.short())))
        }
        _ => Ok((seat, found.call.step)),
    }
}

/// Stores an answer, unless the case would then fail to replay.
fn admit(session: &Session, mut case: Case, signed: &Signed, blobs: &Blobs) -> Result<Case> {
    let _claim = session.ledger.claim(case.id)?;
    session.ledger.advance(&mut case, |writer, case| {
        writer.admit(case, signed, blobs, &session.key)?;
        session.ledger.replay(case.id).map(drop).map_err(Error::input)
    })?;
    Ok(case)
}

fn submit_reply(session: &Session, envelope: &Envelope) -> Result<Case> {
    let reply: Reply = parse(envelope.unverified_payload(), "an answer")?;
    let signed = reply.parcel.events.first().ok_or_else(|| Error::input("it holds no answer"))?;
    let event = signed.verify(&mut Verifier::default()).map_err(Error::input)?;
    let (Body::Answered(answered), Some(dispatch)) = (&event.body, event.follows) else {
        return Err(Error::input("it holds no answer"));
    };
    let case = own_case(session, event.case_id())?;
    let (seat, step) = awaited(&case, dispatch)?;
    if event.author != seat.key || envelope.open(ANSWER_TYPE, &[seat.key]).is_none() {
        return Err(Error::input(format!(
            "it is not signed with the key of `{}`, {}",
            seat.name,
            seat.key.fingerprint()
        )));
    }
    if step == Step::Build {
        let transport =
            reply.transport.as_ref().ok_or_else(|| Error::input("the doer's tree did not come with it"))?;
        transport.receive(&session.repo, std::slice::from_ref(&answered.tree), &[])?;
        session.repo.keep(&answered.tree)?;
    }
    admit(session, case, signed, &reply.parcel.blobs)
}

fn submit_template(session: &Session<'_>, file: &Path) -> Result<Case> {
    let (id, dispatch) = manual::address(file)?;
    // What `manual` refuses names its own line of the file.
    let in_file = |error: Error| error.at(file.display());
    let case = own_case(session, id).map_err(in_file)?;
    super::require_newest_rules(&case).map_err(in_file)?;
    let (seat, _) = awaited(&case, dispatch).map_err(in_file)?;
    if seat.remote || !seat.is_away() {
        let error = Error::input(format!("`{}` signs with a key of its own", seat.name));
        return Err(in_file(error).hint("its holder runs `tribunal answer HANDOFF --filled FILE`"));
    }
    let call = case
        .dispatch(dispatch)
        .map(|found| found.call.clone())
        .ok_or_else(|| Error::input("it answers no dispatch"))?;
    let brief = brief(&case, &session.ledger, &session.site(&case)?, &call)?;
    let (answered, mut blobs) = manual::read(file, dispatch, &brief)?;
    manual::check_quotes(session, &case, file, &answered.answer)?;
    let link = Link { case: id, follows: dispatch };
    let signed = Signed::sealed(
        &session.key.for_seat(&seat.name),
        Some(link),
        Utc::now(),
        Body::Answered(Box::new(answered)),
        &mut blobs,
    );
    admit(session, case, &signed, &blobs).map_err(in_file)
}

fn submit_results(session: &Session, results: Results, unsigned: bool) -> Result<Case> {
    if !unsigned {
        let error =
            Error::input("these results of checks are not signed, and you would be vouching for them");
        return Err(error.hint("add `--unsigned` if they come straight from a job that you control"));
    }
    let case = own_case(session, results.case)?;
    if case.head != results.follows {
        return Err(Error::input("the case has moved on since these checks were handed off"));
    }
    let blobs = Blobs(results.blobs.into_iter().map(|blob| (Digest::of(&blob.0), blob.0)).collect());
    let signed = Signed::new(&session.key, Some(case.link()), Utc::now(), Body::Checked(results.checked));
    admit(session, case, &signed, &blobs)
}
