//! A person as a seat: a packet to read, the files, and a template to fill in.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::pure::events::{Answer, Answered, Digest, Reply, Review, Step, Usage, WallKind, to_json};
use crate::pure::rules::{Case, answer_fault};
use crate::store::git::Repo;
use crate::store::ledger::Blobs;
use crate::store::secrets::Mask;
use crate::store::settings::{parse_toml, read_text};
use crate::work::agent::Brief;
use crate::work::agent::reading::read_answer;
use crate::work::run::Session;
use crate::work::run::clerk::look_up;
use crate::work::workspace::write_file;

const EVIDENCE: &str = "evidence = [{ path = \"\", line = 1, quote = '' }]";

/// Writes `STEM.md`, `STEM.toml` and the folder `STEM.files`. A template that was begun is left alone.
pub fn write(repo: &Repo, case: &Case, dispatch: Digest, brief: &Brief, stem: &Path) -> Result<Vec<PathBuf>> {
    let [packet, template, files] =
        ["md", "toml", "files"].map(|extension| stem.with_added_extension(extension));
    let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    let prompt = brief.packet["prompt"].as_str().unwrap_or_default();
    let prompt = prompt.rsplit_once("## Your answer").map_or(prompt, |(prompt, _schema)| prompt);
    let opening = format!(
        "# Reviewer `{}`\n\nYour working folder is `{}`. Write your answer in `{}`.\n\n",
        brief.seat.name,
        name(&files),
        name(&template)
    );
    write_file(&packet, (opening + prompt).as_bytes())?;

    if !address(&template).is_ok_and(|(_, begun)| begun == dispatch) {
        if template.exists() {
            let kept = stem.with_added_extension(format!("before-{}.toml", dispatch.short()));
            std::fs::rename(&template, kept).or_fail(template.display())?;
        }
        write_file(&template, blank(case, dispatch, brief).as_bytes())?;
    }
    let _ = std::fs::remove_dir_all(&files);
    std::fs::create_dir_all(&files).or_fail(files.display())?;
    let shown =
        repo.with_paths(&brief.tree, &[&case.terms().concealed[..], &[".tribunal".into()]].concat(), false)?;
    let private = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
    let copy =
        Repo::folder(files.canonicalize().or_fail(files.display())?, private.path().into(), repo.is_sha256);
    copy.prepare()?;
    copy.git()
        .env("GIT_OBJECT_DIRECTORY", repo.common_dir.join("objects"))
        .args(["read-tree", "-u", "--reset", shown.as_str()])
        .run()?;
    brief
        .attachments
        .iter()
        .try_for_each(|(name, text)| write_file(&files.join(".tribunal").join(name), text.as_bytes()))?;
    Ok(vec![packet, template])
}

fn blank(case: &Case, dispatch: Digest, brief: &Brief) -> String {
    let quoted = |text: &serde_json::Value| toml::Value::from(text.as_str().unwrap_or_default()).to_string();
    let each = |field: &str| brief.packet[field].as_array().cloned().unwrap_or_default();
    let mut text = format!(
        "# Fill this in, then run `tribunal submit` on it. Copy each quote exactly from its file.\ncase = \"{}\"\ndispatch = \"{dispatch}\"\n",
        case.id
    );
    let score = |name: &serde_json::Value| {
        format!(
            "\n[[scores]]\ndimension = {}\nscore = 0  # from 1 to 10\nrationale = \"\"\n{EVIDENCE}\n",
            quoted(name)
        )
    };
    if brief.step != Step::Review {
        let positions =
            &brief.packet["schema"]["properties"]["answers"]["items"]["properties"]["position"]["enum"];
        text.extend(each("disputes").iter().map(|dispute| score(&dispute["dimension"])));
        let answer = |finding: &serde_json::Value| {
            format!(
                "\n[[answers]]\nfinding = {}\nposition = \"\"  # {positions}\nreason = \"\"\n{EVIDENCE}\n",
                quoted(&finding["id"])
            )
        };
        text.extend(each("findings").iter().map(answer));
        return text;
    }
    text += "\nsummary = \"\"  # your top concern\n# recommendation = \"SHIP\"  # or SHIP_WITH_CAVEATS, ITERATE, BLOCK, ESCALATE\n";
    text.extend(each("dimensions").iter().map(|dimension| score(&dimension["name"])));
    for item in [each("criteria"), each("risks")].concat() {
        text += &format!(
            "\n# Delete this unless it holds, or the defect is gone.\n[[met]]\ncriterion = {}\n{EVIDENCE}\n",
            quoted(&item["id"])
        );
    }
    text + &format!(
        "\n# One for each finding:\n# [[findings]]\n# title = \"\"\n# severity = \"major\"  # critical, major, minor, note\n\
         # criterion = \"AC1\"\n# scenario = \"this input, that wrong result\"\n# fix = \"\"\n# {EVIDENCE}\n"
    )
}

/// The case and dispatch that a template is for.
pub fn address(file: &Path) -> Result<(Digest, Digest)> {
    #[derive(Deserialize)]
    struct Address {
        case: Digest,
        dispatch: Digest,
    }
    parse_toml(&read_text(file)?, &file.display().to_string())
        .map(|Address { case, dispatch }| (case, dispatch))
}

/// An error at the first line of `file` that `is_it`.
fn at_line(file: &Path, text: &str, is_it: impl Fn(&str) -> bool, message: String) -> Error {
    let line = text
        .lines()
        .position(|line| !line.trim_start().starts_with('#') && is_it(line))
        .map_or(1, |index| index + 1);
    Error::input(message)
        .at(format_args!("{}, line {line}", file.display()))
        .hint("mend it and submit it again; no try was spent")
}

/// Unlike a model's, a person's unknown key is an error: a misspelt `findings` must not vanish.
fn strictly<T: DeserializeOwned + serde::Serialize>(file: &Path, text: &str) -> Result<Vec<u8>> {
    let typed: T = parse_toml(text, &file.display().to_string())?;
    let mut unknown = Vec::new();
    let table: toml::Table = parse_toml(text, "")?;
    serde_ignored::deserialize::<_, _, T>(table, |path| unknown.push(path.to_string()))
        .or_input(file.display())?;
    match unknown
        .iter()
        .find(|path| !matches!(path.as_str(), "case" | "dispatch"))
        .and_then(|path| path.rsplit('.').next())
    {
        Some(key) => Err(at_line(
            file,
            text,
            |line| line.split(['=', ']']).any(|part| part.trim_end().ends_with(key)),
            format!("unknown key `{key}`"),
        )),
        None => Ok(to_json(&typed)),
    }
}

pub fn read(file: &Path, dispatch: Digest, brief: &Brief) -> Result<(Answered, Blobs)> {
    let (text, mask) = (read_text(file)?, Mask::new(&std::env::vars_os().collect()));
    if address(file)?.1 != dispatch {
        return Err(at_line(
            file,
            &text,
            |line| line.starts_with("dispatch"),
            "this template is for another dispatch".into(),
        ));
    }
    let json = if brief.step == Step::Review {
        strictly::<Review>(file, &text)?
    } else {
        strictly::<Reply>(file, &text)?
    };
    let mut answer = read_answer(brief.step, &json).answer;
    let dimensions = serde_json::from_value::<Vec<_>>(brief.packet["dimensions"].clone()).unwrap_or_default();
    if let Some(fault) = answer_fault(&answer, brief.step, &dimensions) {
        let score = |line: &str| {
            line.strip_prefix("score")?
                .trim_start()
                .strip_prefix('=')?
                .split('#')
                .next()?
                .trim()
                .parse::<u8>()
                .ok()
        };
        let named = fault.split('`').nth(1).unwrap_or("missing").to_owned();
        let is_about_a_score = fault.contains("1 to 10");
        let is_it = |line: &str| {
            if is_about_a_score {
                score(line).is_some_and(|score| !(1..=10).contains(&score))
            } else {
                line.contains(&named)
            }
        };
        return Err(at_line(file, &text, is_it, fault));
    }
    brief.mask(&mut answer, &mask);
    let mut blobs = Blobs::default();
    let (output, log, tree) = (blobs.add(mask.bytes(&json)), blobs.add(mask.text(&text)), brief.tree.clone());
    Ok((
        Answered {
            answer,
            fault: None,
            tree,
            output,
            log,
            usage: Usage::default(),
            workspace: String::new(),
            wall: WallKind::None,
        },
        blobs,
    ))
}

/// Points out a quote that the clerk would not find, while it can still be mended for free.
pub fn check_quotes(session: &Session, case: &Case, file: &Path, answer: &Answer) -> Result<()> {
    let found = look_up(&session.repo, &session.ledger, &session.mask, case, "", answer)?;
    for (citation, place) in answer.citations().into_iter().zip(found.places) {
        if place.is_none() {
            let start: String =
                citation.quote.trim().chars().take_while(|c| !matches!(c, '\n' | '"' | '\\')).collect();
            let (sign, message) = match citation.quote.trim() {
                "" => ("quote = ''", "this quote is empty: fill it in, or write `evidence = []`".into()),
                _ => (start.as_str(), format!("this quote is not in `{}`", citation.path)),
            };
            return Err(at_line(file, &read_text(file)?, |line| line.contains(sign), message));
        }
    }
    Ok(())
}
