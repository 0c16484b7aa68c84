//! `api` against a real llama.cpp server. Its model is too small to review, so nothing may pass.

use std::process::{Child, Command, Stdio};

use super::rig::offline;
use crate::room::*;
use crate::tool;

struct Llama(Child);

impl Drop for Llama {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn serve(context: &str) -> Llama {
    let mut server = Command::new(tool("llama/bin/llama-server"));
    server.arg("--model").arg(tool("llama-model/model.gguf"));
    server.args([
        "--port",
        "8080",
        "--ctx-size",
        context,
        "--parallel",
        "1",
        "--threads",
        "1",
        "--no-warmup",
    ]);
    let server = Llama(server.env_clear().stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let client = ureq::Agent::config_builder().proxy(None).build().new_agent();
    wait_until("the server", || client.get("http://127.0.0.1:8080/health").call().is_ok());
    server
}

fn seated(ending: &str, request: &str) -> Room {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    let model = format!(
        "agent = 'api', model = 'smol', url = 'http://127.0.0.1:8080/v1{ending}', request = {{ {request} = 24, temperature = 0 }}"
    );
    room.case(&format!(
        "seats = [{{ name = 'model', {model} }}, {{ name = 'adversary', role = 'adversary', {} }}]",
        room.agent()
    ));
    room
}

#[test]
fn a_model_that_cannot_review_loses_its_seat() {
    offline(|| {
        let _server = serve("8192");
        for (ending, limit) in [("", "max_tokens"), ("/responses", "max_output_tokens")] {
            let ran = seated(ending, limit).run("--json review --case ../case.toml");
            let outcome = ran.exits(6).json();
            assert_eq!(
                outcome["seats"][0]["faults"].to_string().matches("was cut off").count(),
                2,
                "{outcome:#}"
            );
        }
    });
}

#[test]
fn a_context_that_is_too_small_is_named() {
    offline(|| {
        let _server = serve("512");
        seated("", "max_tokens")
            .run("review --case ../case.toml")
            .exits(1)
            .says("the brief does not fit the model");
    });
}
