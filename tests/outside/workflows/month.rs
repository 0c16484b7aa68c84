//! A month of five people, through the shipped workflows. None of them has a key or runs tribunal.

use super::*;

const PEOPLE: [&str; 5] = ["lead", "developer", "tester", "leaver", "newcomer"];

struct Month {
    forge: Forge,
}

fn account(login: &str) -> Value {
    user(PEOPLE.iter().position(|known| *known == login).map_or(99, |index| index as u64 + 1), login)
}

impl Month {
    fn git(&self, line: &str) -> String {
        self.forge.room.git(line)
    }

    fn write_policy(&self, keys: &[&Key], people: &[&str]) {
        let key = |key: &&Key| {
            format!("{{ name = \"ci\", key = \"{}\", may = [\"run\", \"witness\"] }}", key.public)
        };
        let person = |login: &&str| {
            format!("{{ name = \"{login}\", github = {}, may = [\"approve\"] }}", account(login)["id"])
        };
        let signers: Vec<String> = keys.iter().map(key).chain(people.iter().map(person)).collect();
        let room = &self.forge.room;
        let seats = room.seats("quality adversary:adversary");
        room.write(
            "tribunal.toml",
            room.settings(&format!("{seats}\nsigners = [{}]\n[gate]\napprovals = 1\n", signers.join(", "))),
        );
    }

    fn commit_as(&self, login: &str, subject: &str) -> String {
        self.git("add -A");
        self.git(&format!("commit -q --author '{login} <{login}@example.test>' -m '{subject}'"));
        self.git("rev-parse HEAD")
    }

    /// Opens pull request `number` from the branch `prNUMBER`, which `edit` changes.
    fn open(&self, number: u32, login: &str, base: &str, edit: impl FnOnce()) {
        self.git(&format!("switch -qc pr{number} {base}"));
        edit();
        self.commit_as(login, &format!("Change {number}"));
        self.publish(number, login, base);
    }

    fn open_with_a_file(&self, number: u32, login: &str, base: &str) {
        self.open(number, login, base, || {
            self.forge.room.write(&format!("part-{number}.txt"), format!("Part number {number}\n"))
        });
    }

    fn publish(&self, number: u32, login: &str, base: &str) {
        self.git(&format!("push -qf origin pr{number} pr{number}:refs/pull/{number}/head"));
        let [head, tip] = [&format!("pr{number}"), base].map(|name| self.git(&format!("rev-parse {name}")));
        self.forge.github.propose(number, &account(login), &head, (base, &tip));
        self.forge.github.edit(&format!("git/commits/{head}"), |commit| {
            *commit = json!({ "tree": { "sha": self.git(&format!("rev-parse {head}^{{tree}}")) } });
        });
        self.git("switch -q main");
    }

    fn run(&self, workflow: &str, mut github: Value) -> Ran {
        github["event"]["repository"] = json!({ "default_branch": "main" });
        self.forge.run(workflow, json!({ "github": github }))
    }

    /// The latest state of the required check on a commit.
    fn status(&self, commit: &str) -> String {
        let statuses = std::fs::read_to_string(self.forge.room.dir.join("statuses")).unwrap_or_default();
        statuses.lines().rfind(|line| line.starts_with(commit)).unwrap_or_default().into()
    }

    #[track_caller]
    fn expect(&self, number: u32, event: Value, status: &str) {
        let ran = self.run("review.yml", json!({ "event": event }));
        let posted = self.status(&self.git(&format!("rev-parse pr{number}")));
        let is_green = posted.contains("state=success context=tribunal");
        assert!(posted.contains(status) && is_green == (status == "success"), "{posted}\n{}", ran.stderr);
    }

    #[track_caller]
    fn check(&self, number: u32, status: &str) {
        self.expect(
            number,
            json!({ "pull_request": self.forge.github.get(&format!("pulls/{number}")) }),
            status,
        );
    }

    #[track_caller]
    fn approve(&self, number: u32, login: &str, status: &str) {
        self.forge.github.review(number, &account(login), "APPROVED");
        self.check(number, status);
    }

    #[track_caller]
    fn comment(&self, number: u32, login: &str, body: &str, status: &str) {
        self.forge.github.comment(number, &account(login), body);
        self.forge.room.put(
            &format!("pull-{number}.json"),
            self.forge.github.get(&format!("pulls/{number}")).to_string(),
        );
        let issue = json!({ "number": number, "pull_request": { "url": "there" } });
        self.expect(number, json!({ "issue": issue, "comment": { "body": body } }), status);
    }

    /// The case that a pull request's summary is about.
    fn posted_case(&self, number: u32) -> String {
        let last = self.forge.github.summaries(number).remove(0);
        let is_an_id = |word: &&str| word.len() == 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        last.split(|character: char| !character.is_alphanumeric()).find(is_an_id).unwrap().into()
    }

    /// Puts a pull request on the branch that is checked out, in one of GitHub's three ways.
    fn apply(&self, number: u32, how: &str) {
        let branch = format!("pr{number}");
        match how {
            "merge" => drop(self.git(&format!("-c user.name=lead merge -q --no-ff {branch} -m Merge"))),
            "rebase" => drop(self.git(&format!("cherry-pick HEAD..{branch}"))),
            _ => {
                self.git(&format!("merge -q --squash {branch}"));
                self.commit_as(
                    self.forge.github.get(&format!("pulls/{number}"))["user"]["login"].as_str().unwrap(),
                    "Squash",
                );
            }
        }
    }

    #[track_caller]
    fn land(&self, number: u32, how: &str, branch: &str) {
        self.git(&format!("switch -q {branch}"));
        let before = self.git("rev-parse HEAD");
        self.apply(number, how);
        self.pushed(branch, &before).exits(0);
    }

    fn pushed(&self, branch: &str, before: &str) -> Ran {
        self.git(&format!("push -q origin {branch}"));
        self.git("switch -q main");
        self.run(
            "carry.yml",
            json!({ "sha": self.git(&format!("rev-parse {branch}")), "event": { "before": before } }),
        )
    }

    fn release(&self, branch: &str) -> Ran {
        self.run("gate.yml", json!({ "sha": self.git(&format!("rev-parse {branch}")) }))
    }
}

#[test]
fn a_month_has_no_unfair_refusal_and_no_false_pass() {
    let mut month = Month { forge: Forge::new(|_| String::new()) };
    month.write_policy(&[&month.forge.operator], &PEOPLE[..4]);
    month.git("commit -qa --amend -m Adopt");
    month.git("push -qf origin main");

    // Week 1: plain work, caveats, and a defect that is meant.
    month.open_with_a_file(1, "developer", "main");
    month.check(1, "has 0 of the 1 approval");
    month.comment(
        1,
        "developer",
        &format!("/tribunal accept {} Mine", month.posted_case(1)),
        "wrote the change",
    );
    month.approve(1, "Copilot", "has 0 of the 1 approval");
    month.approve(1, "lead", "success");
    month.open(2, "tester", "main", || month.forge.room.write("calc.sh", FLAWED));
    month.forge.room.answer("review", finds([reproduced()]));
    month.approve(2, "lead", "nobody has ruled out");
    month.forge.room.answer("review", review(9));
    month.comment(
        2,
        "lead",
        &format!("/tribunal dismiss {}/F1 Tripling is meant", month.posted_case(2)),
        "success",
    );
    month.land(1, "squash", "main");
    month.land(2, "merge", "main");
    month.release("main").exits(0);
    month.git("branch release/1");
    month.git("push -q origin release/1");

    // Week 2: a rebase after approval, Dependabot, and the merge queue.
    month.open_with_a_file(3, "developer", "main~1");
    month.publish(3, "developer", "main");
    month.approve(3, "tester", "success");
    month.git("rebase -q main pr3");
    month.publish(3, "developer", "main");
    month.check(3, "success");
    month.open_with_a_file(4, "dependabot[bot]", "main");
    let event = json!({ "github": { "event": { "pull_request": month.forge.github.get("pulls/4") } }, "secrets": {} });
    month.forge.run("review.yml", event).exits(1).says("Dependabot");
    month.approve(4, "lead", "success");
    let before = month.git("rev-parse main");
    for number in [3, 4] {
        let base = month.git("rev-parse main");
        month.apply(number, "rebase");
        let head = month.git("rev-parse main");
        month.git(&format!("push -q origin main:refs/heads/gh-readonly-queue/main/pr-{number}"));
        let event =
            json!({ "sha": head, "event": { "merge_group": { "base_sha": base, "head_sha": head } } });
        month.run("queue.yml", event).exits(0);
        assert!(month.status(&head).contains("state=success"));
    }
    month.pushed("main", &before).exits(0);

    // Week 3: a stack is folded, one person leaves and one joins, and a fix goes to the release branch.
    month.open_with_a_file(5, "developer", "main");
    month.approve(5, "leaver", "success");
    month.open_with_a_file(6, "developer", "pr5");
    month.approve(6, "lead", "success");
    month.open_with_a_file(7, "tester", "main");
    month.approve(7, "newcomer", "has 0 of the 1 approval");
    let staying = ["lead", "developer", "tester", "newcomer"];
    month.open(8, "lead", "main", || month.write_policy(&[&month.forge.operator], &staying));
    month.approve(8, "tester", "success");
    month.land(8, "squash", "main");
    month.comment(7, "tester", "/tribunal check", "success");
    month.git("branch -f pr5 pr6");
    month.publish(5, "developer", "main");
    month.check(5, "success");
    month.land(5, "squash", "main");
    month.open(9, "developer", "release/1", || drop(month.git("cherry-pick -n pr3")));
    month.check(9, "success");
    month.land(9, "rebase", "release/1");
    month.release("release/1").exits(0);

    // Week 4: CI's key is changed under an open pull request, and someone pushes straight to main.
    let new_key = Key::new();
    month.open(10, "lead", "main", || month.write_policy(&[&month.forge.operator, &new_key], &staying));
    month.approve(10, "newcomer", "success");
    month.land(10, "squash", "main");
    month.forge.operator = new_key;
    month.open(11, "lead", "main", || month.write_policy(&[&month.forge.operator], &staying));
    month.approve(11, "leaver", "has 0 of the 1 approval");
    month.approve(11, "tester", "success");
    month.land(11, "merge", "main");
    month.land(7, "squash", "main");
    month.release("main").exits(0);
    month.release("release/1").exits(0);

    let before = month.git("rev-parse main");
    month.forge.room.write("hotfix.txt", "Straight to main\n");
    let pushed = month.commit_as("developer", "Hotfix");
    month
        .forge
        .github
        .edit(&format!("commits/{pushed}"), |commit| *commit = json!({ "author": account("developer") }));
    month.pushed("main", &before).exits(1);
    month.open_with_a_file(12, "tester", "main");
    month.approve(12, "lead", "success");
    month.comment(12, "developer", &format!("/tribunal override {pushed} Mine"), "success");
    month.release("main").exits(1).says("wrote the change: developer");
    month.comment(12, "tester", &format!("/tribunal override {pushed} An outage"), "success");
    month.land(12, "squash", "main");
    month.release("main").exits(0);
}
