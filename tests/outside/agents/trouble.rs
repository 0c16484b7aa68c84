//! What the CLIs do when their service fails them, and how claude and codex use a subscription's login.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::json;

use super::model::{Move, tool_results};
use super::rig::*;
use crate::room::*;

const TOKEN: &str = "dummy-subscription-token-0123456789";

fn reviewing(rig: Rig, timeout: &str) -> Rig {
    rig.room.write("calc.sh", SOUND);
    rig.case(timeout, "");
    rig
}

fn tries(rig: &Rig) -> Vec<u64> {
    rig.room.packets("model", "review").iter().map(|packet| packet["try"].as_u64().unwrap()).collect()
}

fn no_answer_spends_a_try(cli: &'static str) {
    let rig = reviewing(Rig::new(cli), "1m");
    rig.seat_plays([Move::Say("Looks good to me. SHIP.")]);
    let outcome = rig.room.review(6);
    assert_eq!((tries(&rig), &outcome["interruptions"]), (vec![1, 2], &json!([])));
    assert_eq!(outcome["seats"][0]["faults"].as_array().unwrap().len(), 2);
}

/// One case meets a refusal, and then goes on with its first try.
fn is_interrupted(cli: &'static str, status: u16, cure: &str) {
    let rig = reviewing(Rig::new(cli), "20s");
    rig.seat_plays([Move::Refuse(status)]);
    rig.room.run("review --case ../case.toml").exits(1).says(cure);
    assert!((1..=20).contains(&rig.turns().len()), "{} requests", rig.turns().len());
    let outcome = rig.room.run("--json show").json();
    assert!(outcome["verdict"].is_null() && outcome["interruptions"].as_array().unwrap().len() == 1);

    rig.seat_plays([approval("Back")]);
    rig.room.run("resume").exits(0);
    assert_eq!(tries(&rig), [1, 1]);
}

fn an_outage_is_waited_out(cli: &'static str) {
    let rig = reviewing(Rig::new(cli), "5m");
    let until = std::time::Instant::now() + std::time::Duration::from_secs(10);
    rig.seat_plays([Move::Outage(if cli == "claude" { 529 } else { 500 }, until, approval("Back").into())]);
    assert_eq!((&rig.room.review(0)["interruptions"], tries(&rig)), (&json!([]), vec![1]));
}

fn a_hang_ends_at_the_deadline(cli: &'static str) {
    let rig = reviewing(Rig::new(cli), "5s");
    rig.seat_plays([Move::Hang]);
    let faults = rig.room.review(6)["seats"][0]["faults"].to_string();
    assert_eq!(faults.matches("did not finish in 5s").count(), 2, "{faults}");
    assert!(!rig.turns().is_empty(), "it never got as far as the model");
}

/// The CLI with no key, and a login file where the user's own would be.
fn subscribed(cli: &'static str, expires: u64) -> (Rig, std::path::PathBuf, String) {
    let mut rig = Rig::new(cli);
    rig.room.env.retain(|(_, value)| value != KEY);
    let (path, token, login) = if cli == "claude" {
        let login = json!({
            "accessToken": TOKEN, "refreshToken": format!("{TOKEN}-refresh"), "expiresAt": expires * 1000,
            "scopes": ["user:inference"], "subscriptionType": "max",
        });
        ("home/.claude/.credentials.json", TOKEN.to_owned(), json!({ "claudeAiOauth": login }))
    } else {
        rig.recipe = codex_provider(&rig.server.url, "requires_openai_auth=true");
        rig.room.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", &format!("{}/oauth/token", rig.server.url));
        rig.recipe += "pass = ['CODEX_REFRESH_TOKEN_URL_OVERRIDE']\n";
        let claims = json!({ "exp": expires, "https://api.openai.com/auth": { "chatgpt_plan_type": "plus", "chatgpt_account_id": "a" } });
        let jwt = format!("e30.{}.{TOKEN}", URL_SAFE_NO_PAD.encode(claims.to_string()));
        let tokens = json!({ "id_token": jwt, "access_token": jwt, "refresh_token": format!("{TOKEN}-refresh"), "account_id": "a" });
        (
            "home/.codex/auth.json",
            jwt,
            json!({ "auth_mode": "chatgpt", "tokens": tokens, "last_refresh": chrono::Utc::now() }),
        )
    };
    let file = rig.room.put(path, login.to_string());
    (rig, file, token)
}

fn a_login_file_works_and_is_never_signed(cli: &'static str) {
    for wall in WALLS {
        let (rig, file, token) = subscribed(cli, 4_000_000_000);
        let before = std::fs::read(&file).unwrap();
        let beside = file.with_file_name("history.jsonl");
        std::fs::write(&beside, "an earlier transcript").unwrap();
        rig.case("1m", "");
        let script = format!("cat {}", beside.display());
        rig.doer_plays([Move::Shell(script), Move::Create("double.sh", "double\n"), done()]);
        rig.seat_plays([approval(&format!("I was sent {token}"))]);
        let outcome = rig.room.run(&format!("--json run --case ../case.toml --wall {wall}")).exits(0).json();

        assert!(rig.turns().iter().all(|turn| turn.headers["authorization"] == format!("Bearer {token}")));
        let read = &tool_results(rig.turns_by_role().0.last().unwrap())[0];
        assert!(read.contains("history.jsonl") && !read.contains("an earlier transcript"), "{read}");
        assert_eq!(outcome["seats"][0]["summary"], "I was sent [secret LOGIN_TOKEN]");
        assert!(!rig.record().contains(TOKEN));
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}

#[test]
fn three_codex_seats_renew_a_stale_login_once_and_it_is_kept() {
    offline(|| {
        for wall in WALLS {
            let (rig, file, _) = subscribed("codex", 1_000_000_000);
            rig.room.write("tribunal.toml", &rig.recipe);
            rig.room.write("calc.sh", SOUND);
            rig.seat_plays([approval(RENEWED)]);
            rig.room.run(&format!("review 'Add double' --wall {wall}")).exits(0);
            let renewals = rig.server.requests().into_iter().filter(|request| request.path == "/oauth/token");
            assert_eq!((renewals.count(), rig.turns().len()), (1, 3));
            assert!(
                rig.turns().iter().all(|turn| turn.headers["authorization"] == format!("Bearer {RENEWED}"))
            );
            assert!(std::fs::read_to_string(file).unwrap().contains(&format!("{RENEWED}-refresh")));
            assert!(!rig.record().contains(RENEWED));
        }
    });
}

/// With no `model` in the settings, the record still says which one answered.
fn a_review_needs_no_settings(cli: &'static str) {
    let rig = Rig::new(cli);
    rig.room.write("tribunal.toml", &rig.recipe);
    rig.seat_plays([approval("Here")]);
    rig.room.run("doctor --live").exits(0).says("answers; logged in by");

    rig.room.write("calc.sh", SOUND);
    rig.seat_plays([approval("By default")]);
    let outcome = rig.room.run("--json review 'Add double' --check 'sh test.sh'").exits(0).json();
    let work = outcome["work"].as_array().unwrap().iter().find(|work| work["seat"] == "adversary").unwrap();
    let asked = rig.turns().pop().unwrap().body["model"].as_str().unwrap().to_owned();
    assert!(
        work["usage"]["model"].as_str().is_some_and(|model| model.starts_with(&asked)),
        "{asked}: {work}"
    );
}

macro_rules! troubles {
    ($($cli:ident $cure:literal),*) => {$(
        mod $cli {
            use super::offline;
            const CLI: &str = stringify!($cli);

            #[test]
            fn exit_0_with_no_answer_spends_a_try() {
                offline(|| super::no_answer_spends_a_try(CLI));
            }

            #[test]
            fn a_401_is_an_interruption() {
                offline(|| super::is_interrupted(CLI, 401, $cure));
            }

            #[test]
            fn a_429_is_an_interruption() {
                offline(|| super::is_interrupted(CLI, 429, "wait for the limit to lift"));
            }

            #[test]
            fn an_outage_is_waited_out() {
                offline(|| super::an_outage_is_waited_out(CLI));
            }

            #[test]
            fn a_hang_ends_at_the_deadline() {
                offline(|| super::a_hang_ends_at_the_deadline(CLI));
            }

            #[test]
            fn a_login_file_works_and_is_never_signed() {
                offline(|| super::a_login_file_works_and_is_never_signed(CLI));
            }

            #[test]
            fn a_review_needs_no_settings() {
                offline(|| super::a_review_needs_no_settings(CLI));
            }
        }
    )*};
}

troubles!(claude "run `claude` and log in", codex "run `codex login`");

#[test]
fn the_other_clis_report_a_401_as_an_interruption() {
    offline(|| {
        for cli in ["gemini", "copilot", "opencode"] {
            let rig = reviewing(Rig::new(cli), "2m");
            rig.seat_plays([Move::Refuse(401)]);
            rig.room.run("review --case ../case.toml").exits(1).says(&format!("{cli} was refused its login"));
            assert!((1..=6).contains(&rig.turns().len()), "{} requests", rig.turns().len());
        }
    });
}
