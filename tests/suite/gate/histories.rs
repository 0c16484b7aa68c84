//! Generated histories, against a plain model of who saw and approved what. `GATE_SEEDS` sets how many.

use super::team::{APPROVE, RUN};
use super::*;

/// One review of one change.
struct Seen {
    /// A file's name, with `-` in front for its removal.
    change: String,
    branch: String,
    is_by_a_runner: bool,
    is_approved: bool,
    is_spent: bool,
}

struct World {
    team: Team,
    dice: fastrand::Rng,
    runner: String,
    approver: String,
    /// The runner and approver who were retired last.
    lost: [Option<String>; 2],
    needs_approval: bool,
    seen: Vec<Seen>,
    on_main: Vec<String>,
    /// For each commit on main, whether the model lets it through.
    expected: Vec<bool>,
    names: usize,
}

impl World {
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn propose(&mut self) {
        let (branch, team) = (self.name("branch"), &self.team);
        let change = match self.dice.choice(&self.on_main).filter(|_| self.dice.bool()) {
            Some(file) => format!("-{file}"),
            None => branch.clone(),
        };
        if let Some(file) = change.strip_prefix('-') {
            team.room.git(&format!("switch -qc {branch}"));
            team.room.git(&format!("rm -q {file}.txt"));
            team.room.commit("Revert");
            team.room.git("switch -q main");
        } else {
            team.branch(&branch, "main");
        }
        let runner = self.lost[0].as_ref().filter(|_| self.dice.u8(..4) == 0).unwrap_or(&self.runner);
        let case = team.review_as(runner, "main", &branch);
        let approver = match self.dice.u8(..6) {
            0 => "author",
            1 => self.lost[1].as_deref().unwrap_or("author"),
            _ => &self.approver,
        };
        team.run(approver, &format!("decide {case} --accept --reason Read"));
        let (is_by_a_runner, is_approved) = (*runner == self.runner, approver == self.approver);
        self.seen.push(Seen { change, branch, is_by_a_runner, is_approved, is_spent: false });
    }

    /// Lands any change that applies, whether or not it has landed before.
    fn land(&mut self) {
        let applies = |seen: &&Seen| match seen.change.strip_prefix('-') {
            Some(file) => self.on_main.iter().any(|there| there == file),
            None => !self.on_main.contains(&seen.change),
        };
        let Some(chosen) = self.dice.choice(Vec::from_iter(self.seen.iter().filter(applies))) else { return };
        let (change, branch, room) = (chosen.change.clone(), chosen.branch.clone(), &self.team.room);
        if self.dice.bool() && !chosen.is_spent {
            room.git(&format!("merge -q --no-ff {branch} -m Merge"));
        } else {
            room.git(&format!("cherry-pick {branch}"));
        }
        self.team.run(&self.runner, "carry HEAD");
        let counts =
            |seen: &Seen| !seen.is_spent && seen.is_by_a_runner && (seen.is_approved || !self.needs_approval);
        self.expected.push(self.seen.iter().any(|seen| seen.change == change && counts(seen)));
        self.seen.iter_mut().filter(|seen| seen.change == change).for_each(|seen| seen.is_spent = true);
        match change.strip_prefix('-') {
            Some(file) => self.on_main.retain(|there| there != file),
            None => self.on_main.push(change),
        }
    }

    fn push(&mut self) {
        let name = self.name("pushed");
        self.team.room.write(&format!("{name}.txt"), &name);
        self.team.room.commit("Push");
        self.on_main.push(name);
        self.expected.push(false);
    }

    fn change_policy(&mut self) {
        let runner = self.runner.clone();
        match self.dice.u8(..3) {
            0 => {
                self.needs_approval = !self.needs_approval;
                self.team.policy.borrow_mut().0 = format!("approvals = {}", u8::from(self.needs_approval));
            }
            which => {
                let new = self.name("key");
                let (held, may) =
                    if which == 1 { (&mut self.runner, RUN) } else { (&mut self.approver, APPROVE) };
                self.team.list(&new, may);
                self.team.list(held, "");
                self.lost[usize::from(which) - 1] = Some(std::mem::replace(held, new));
            }
        }
        self.team.policy.borrow_mut().0 += "\n# Changed";
        self.team.write_policy();
        self.team.land(&runner, "second");
        self.expected.push(true);
    }

    /// A lost key overrides every commit that the model refuses.
    fn steal(&self) {
        for (back, _) in self.expected.iter().rev().enumerate().filter(|(_, is_covered)| !**is_covered) {
            if let Some(thief) = &self.lost[1] {
                self.team
                    .run(thief, &format!("decide --commit HEAD~{back} --override --reason Stolen"))
                    .exits(0);
            }
        }
    }
}

#[test]
fn the_gate_agrees_with_a_plain_model() {
    let mut told = [0, 0];
    for seed in 0..std::env::var("GATE_SEEDS").map_or(4, |seeds| seeds.parse().unwrap()) {
        let mut world = World {
            team: Team::new("approvals = 1"),
            dice: fastrand::Rng::with_seed(seed),
            runner: "ci".into(),
            approver: "first".into(),
            lost: [None, None],
            needs_approval: true,
            seen: Vec::new(),
            on_main: Vec::new(),
            expected: Vec::new(),
            names: 0,
        };
        for _ in 0..28 {
            match world.dice.u8(..12) {
                0..4 => world.propose(),
                4..9 => world.land(),
                9 => world.push(),
                _ => world.change_policy(),
            }
        }
        world.steal();
        let ran = world.team.room.run("--json gate v1..HEAD");
        let covered: Vec<bool> = labels(&ran.json()).split(", ").map(|label| label != "uncovered").collect();
        assert_eq!(covered, world.expected, "seed {seed}\n{}", world.team.room.run("gate v1..HEAD").stdout);
        covered.into_iter().for_each(|is_covered| told[usize::from(is_covered)] += 1);
    }
    assert!(told.iter().all(|&commits| commits >= 5), "{told:?}");
}
