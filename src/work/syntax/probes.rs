//! Probes: a statement before each changed one that, when it runs, adds the test's name to a file of its own.
//!
//! Where a language cannot tell which test is running, the file is only made.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::{Language, Source, function_around, is_only_text};
use crate::work::runners::Only;

/// A file's content for one run, or none to take it away.
pub type Edit = (String, Option<Vec<u8>>);

/// In an edit, it stands for the folder that probes write to.
pub const HITS: &str = "@TRIBUNAL_HITS@";

const BLOCKS: [&str; 14] = [
    "block",
    "statement_block",
    "statement_list",
    "compound_statement",
    "constructor_body",
    "body_statement",
    "block_body",
    "then",
    "else",
    "switch_case",
    "switch_default",
    "case_statement",
    "switch_block_statement_group",
    "switch_section",
];

const PYTHON: &str = r#"def _tribunal_hit(spot, seen=set(), os=__import__("os"), env=__import__("os").environ, open=__import__("os").open, write=__import__("os").write):
    test = env.get("PYTEST_CURRENT_TEST", "")
    if (spot, test) not in seen:
        seen.add((spot, test))
        file = open("HITS/%d" % spot, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        write(file, (test.split("[")[0].split(" (")[0] + "\n").encode())
        os.close(file)
"#;
const SCRIPT: &str = r#"
function tribunalHit(spot:ANY) {
  const all:ANY = globalThis;
  try {
    const test = all.__vitest_worker__?.filepath ?? all.expect?.getState?.().testPath ?? "";
    const seen = (all.tribunalSeen ??= {});
    if (seen[spot] === test) return;
    seen[spot] = test;
    (all.process.getBuiltinModule?.("fs") ?? eval("require")("fs")).appendFileSync(`HITS/${spot}`, `${test}\n`);
  } catch {}
}
"#;
const GO: &str = r#"
import (
	tribunalOS "os"
	tribunalRuntime "runtime"
	tribunalStrings "strings"
	tribunalSync "sync"
)

var tribunalSeen tribunalSync.Map

func tribunalHit(spot string) {
	var callers [128]uintptr
	count := tribunalRuntime.Callers(2, callers[:])
	key := [4]interface{}{spot, callers[count-1], callers[(2*count-2)%count], callers[(3*count-3)%count]}
	if _, seen := tribunalSeen.LoadOrStore(key, true); seen {
		return
	}
	test := ""
	for frames, more := tribunalRuntime.CallersFrames(callers[:count]), true; more; {
		var frame tribunalRuntime.Frame
		frame, more = frames.Next()
		for _, name := range tribunalStrings.Split(frame.Function, ".") {
			if tribunalStrings.HasPrefix(name, "Test") && name != "TestMain" && tribunalStrings.HasSuffix(frame.File, "_test.go") {
				test = name
			}
		}
	}
	if file, err := tribunalOS.OpenFile("HITS/"+spot, tribunalOS.O_WRONLY|tribunalOS.O_APPEND|tribunalOS.O_CREATE, 0o644); err == nil {
		file.WriteString(test + "\n")
		file.Close()
	}
}
"#;
const RUST: &str = r#"#[allow(warnings)] let () = { extern crate std; std::thread_local!(static SEEN: std::cell::Cell<bool> = std::cell::Cell::new(false)); if !SEEN.try_with(|seen| seen.replace(true)).unwrap_or(true) { let _ = std::fs::OpenOptions::new().create(true).append(true).open("HITS/SPOT").map(|mut file| std::io::Write::write_all(&mut file, std::format!("{}\n", std::thread::current().name().filter(|name| *name != "main").unwrap_or("")).as_bytes())); } }; "#;
/// Under their own symbols, since including a header first could change what the file's own headers declare.
const C: &str = "extern int tribunal_creat(const char *, unsigned) __asm__(\"UNDERcreat\"); extern int tribunal_close(int) __asm__(\"UNDERclose\");\n";
const JAVA: &str = r#"if (System.getProperties().putIfAbsent("tribunal.SPOT", "") == null) try { new java.io.File("HITS/SPOT").createNewFile(); } catch (java.io.IOException tribunalSPOT) {} "#;

/// Where a probe goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Anchor {
    byte: usize,
    /// Python lets nothing share a line with the start of a compound statement.
    needs_a_line: bool,
}

impl Source<'_> {
    /// Whether `node` is one of a function's statements, and may have another put before it.
    pub(super) fn is_a_statement(&self, node: Node) -> bool {
        let kind = node.kind();
        let Some(parent) = node.parent().filter(|parent| BLOCKS.contains(&parent.kind())) else {
            return false;
        };
        let is_one = match self.language {
            Language::Rust => {
                !kind.ends_with("_item") && !kind.ends_with("label") && kind != "use_declaration"
            }
            Language::Ruby => {
                !["rescue", "ensure", "else", "method", "block_body", "heredoc_body"].contains(&kind)
            }
            _ => {
                (kind.ends_with("_statement") && kind != "case_statement")
                    || (kind.ends_with("declaration") && !kind.contains("function"))
            }
        };
        let is_a_label = parent.child_by_field_name("value") == Some(node);
        node.is_named()
            && !node.is_extra()
            && is_one
            && !is_a_label
            && !is_only_text(node)
            && function_around(node).is_some()
    }

    pub(super) fn anchor(&self, node: Node) -> Option<Anchor> {
        let function = function_around(node)?;
        let mut above =
            std::iter::successors(Some(node), Node::parent).take_while(|above| *above != function);
        let statement = above.find(|above| self.is_a_statement(*above))?;
        let head =
            self.bytes.get(function.start_byte()..function.child_by_field_name("body")?.start_byte())?;
        let is_constant = [&b"const fn "[..], b"const unsafe fn ", b"constexpr "]
            .iter()
            .any(|word| memchr::memmem::find(head, word).is_some());
        let is_compound =
            statement.named_children(&mut statement.walk()).any(|child| child.kind() == "block");
        (!is_constant).then_some(Anchor {
            byte: statement.start_byte(),
            needs_a_line: self.language == Language::Python && is_compound,
        })
    }

    /// The file at `path` with a probe at each numbered anchor, and any other file that those need.
    pub fn probed(&self, path: &str, anchors: &[(usize, Anchor)]) -> Vec<Edit> {
        let mut insertions: Vec<(usize, String)> =
            anchors.iter().map(|&(spot, anchor)| (anchor.byte, self.probe(spot, anchor))).collect();
        let (root, mut edits) = (self.tree.root_node(), Vec::new());
        let top: Vec<Node> = root.named_children(&mut root.walk()).filter(|node| !node.is_extra()).collect();
        match self.language {
            Language::Python => {
                let first =
                    top.iter().find(|node| !is_only_text(**node) && node.kind() != "future_import_statement");
                insertions.push((first.map_or(0, Node::start_byte), PYTHON.into()));
            }
            Language::JavaScript => insertions.push((self.bytes.len(), SCRIPT.replace(":ANY", ""))),
            Language::TypeScript | Language::Tsx => {
                insertions.push((self.bytes.len(), SCRIPT.replace(":ANY", ": any")))
            }
            Language::C | Language::Cpp => {
                let declarations = C.replace("UNDER", if cfg!(target_os = "macos") { "_" } else { "" });
                insertions
                    .push((if self.bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }, declarations));
            }
            Language::Go => {
                let package = top.first().map_or("", |clause| self.text(*clause));
                let file = std::path::Path::new(path)
                    .with_file_name("tribunal_probes.go")
                    .to_string_lossy()
                    .into_owned();
                edits.push((file, Some(format!("{package}\n{}", GO.replace("HITS", HITS)).into())));
            }
            Language::Rust | Language::Java | Language::CSharp | Language::Ruby => {}
        }
        insertions.sort_by_key(|(byte, _)| std::cmp::Reverse(*byte));
        let mut bytes = self.bytes.to_vec();
        for (byte, text) in insertions {
            bytes.splice(byte..byte, text.replace("HITS", HITS).into_bytes());
        }
        edits.push((path.into(), Some(bytes)));
        edits
    }

    fn probe(&self, spot: usize, anchor: Anchor) -> String {
        let probe = match self.language {
            Language::Python if anchor.needs_a_line => {
                let start = memchr::memrchr(b'\n', &self.bytes[..anchor.byte]).map_or(0, |end| end + 1);
                return format!(
                    "_tribunal_hit({spot})\n{}",
                    String::from_utf8_lossy(&self.bytes[start..anchor.byte])
                );
            }
            Language::Python => "_tribunal_hit(SPOT); ",
            Language::JavaScript | Language::TypeScript | Language::Tsx => ";tribunalHit(SPOT); ",
            Language::Go => "tribunalHit(\"SPOT\"); ",
            Language::Rust => RUST,
            Language::C | Language::Cpp => "tribunal_close(tribunal_creat(\"HITS/SPOT\", 0644)); ",
            Language::Java => JAVA,
            Language::CSharp => "try { System.IO.File.WriteAllText(\"HITS/SPOT\", \"\"); } catch { } ",
            Language::Ruby => "::File.write(\"HITS/SPOT\", \"\"); ",
        };
        probe.replace("SPOT", &spot.to_string())
    }
}

/// The tests that a probe's file names. None if any run of it was by something else, such as an import.
pub fn only(language: Language, hits: &str) -> Option<Only> {
    let names: BTreeSet<String> = hits.lines().map(String::from).collect();
    let names = Some(names).filter(|names| !names.is_empty() && !names.contains(""))?;
    match language {
        Language::Python => Some(Only::Pytest(names)),
        Language::Rust => Some(Only::Cargo(names)),
        Language::Go => Some(Only::Go(names)),
        _ => language.is_script().then_some(Only::Node(names)),
    }
}
