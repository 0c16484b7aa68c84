//! Small ways to break the changed lines of a source file.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use tree_sitter::{Node, Parser, Tree};

/// One replacement in a file's bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Break {
    pub line: u32,
    pub bytes: Range<usize>,
    pub with: String,
}

#[derive(Debug, Default)]
pub struct Survey {
    pub breaks: Vec<Break>,
    /// Lines of tests that live in the same file as the code.
    pub tests: Vec<RangeInclusive<u32>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Rust,
    Python,
    Script,
    Go,
}

const SWAPS: [(&str, &[&str]); 30] = [
    ("<", &["<=", ">="]),
    ("<=", &["<", ">"]),
    (">", &[">=", "<="]),
    (">=", &[">", "<"]),
    ("==", &["!="]),
    ("!=", &["=="]),
    ("===", &["!=="]),
    ("!==", &["==="]),
    ("in", &["not in"]),
    ("not in", &["in"]),
    ("is", &["is not"]),
    ("is not", &["is"]),
    ("+", &["-"]),
    ("-", &["+"]),
    ("*", &["/"]),
    ("/", &["*"]),
    ("//", &["*"]),
    ("%", &["/"]),
    ("+=", &["-="]),
    ("-=", &["+="]),
    ("*=", &["/="]),
    ("&&", &["||"]),
    ("||", &["&&"]),
    ("and", &["or"]),
    ("or", &["and"]),
    ("true", &["false"]),
    ("false", &["true"]),
    ("True", &["False"]),
    ("False", &["True"]),
    ("..=", &[".."]),
];

/// Nodes whose unnamed children are operators.
const OPERATIONS: [&str; 10] = [
    "binary_expression",
    "binary_operator",
    "boolean_operator",
    "comparison_operator",
    "augmented_assignment",
    "augmented_assignment_expression",
    "compound_assignment_expr",
    "assignment_statement",
    "range_expression",
    "boolean_literal",
];

const STATEMENTS: [&str; 11] = [
    "expression_statement",
    "return_statement",
    "raise_statement",
    "throw_statement",
    "break_statement",
    "continue_statement",
    "delete_statement",
    "assignment_statement",
    "inc_statement",
    "dec_statement",
    "defer_statement",
];

/// Statements that no test is expected to notice.
const INCIDENTAL: [&str; 17] = [
    "log.",
    "logger.",
    "logging.",
    "self.log",
    "_log",
    "console.",
    "log::",
    "tracing::",
    "trace!",
    "debug!",
    "info!",
    "warn!",
    "debug_assert",
    "if __name__",
    "if TYPE_CHECKING",
    "if typing.TYPE_CHECKING",
    "TYPE_CHECKING =",
];

/// Results that `Default::default()` would leave as they are.
const DEFAULTS: [&str; 7] = ["None", "false", "0", "0.0", "\"\"", "vec![]", "()"];

/// None for a language that there is no grammar for.
fn parse(extension: &str, source: &[u8]) -> Option<(Language, Tree)> {
    let (language, grammar) = match extension {
        "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
        "py" => (Language::Python, tree_sitter_python::LANGUAGE),
        "js" | "mjs" | "cjs" | "jsx" => (Language::Script, tree_sitter_javascript::LANGUAGE),
        "ts" | "mts" | "cts" => (Language::Script, tree_sitter_typescript::LANGUAGE_TYPESCRIPT),
        "tsx" => (Language::Script, tree_sitter_typescript::LANGUAGE_TSX),
        "go" => (Language::Go, tree_sitter_go::LANGUAGE),
        _ => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    Some((language, parser.parse(source, None)?))
}

/// Whether two sources differ only in layout, comments and docstrings. False where that cannot be told.
pub fn is_same_program(extension: &str, one: &[u8], other: &[u8]) -> bool {
    let outlines = outline(extension, one).zip(outline(extension, other));
    outlines.is_some_and(|(one, other)| one == other)
}

/// The depth and kind of each node that matters when the program runs, and the text of each token.
fn outline<'a>(extension: &str, source: &'a [u8]) -> Option<Vec<(usize, u16, &'a [u8])>> {
    let (language, tree) = parse(extension, source).filter(|(_, tree)| !tree.root_node().has_error())?;
    let (mut pending, mut outline) = (vec![(0, tree.root_node())], Vec::new());
    while let Some((depth, node)) = pending.pop() {
        let text = &source[node.byte_range()];
        let is_comment = node.kind().contains("comment") && !text.starts_with(b"//go:");
        if is_comment || (language == Language::Python && is_only_text(node)) {
            continue;
        }
        // The children of a string need not cover all its text.
        let is_token = depth > 0 && (node.child_count() == 0 || node.kind().contains("string"));
        outline.push((depth, node.kind_id(), if is_token { text } else { &[] }));
        pending.extend(node.children(&mut node.walk()).filter(|_| !is_token).map(|child| (depth + 1, child)));
    }
    Some(outline)
}

fn is_only_text(statement: Node) -> bool {
    statement.kind() == "expression_statement"
        && statement.named_child(0).is_some_and(|only| only.kind() == "string")
}

/// The breaks of the `changed` lines. None for a language that there is no grammar for.
pub fn survey(extension: &str, source: &[u8], changed: &BTreeSet<u32>) -> Option<Survey> {
    let (language, tree) = parse(extension, source)?;
    let mut surveyor = Surveyor { language, source, changed, found: Survey::default() };
    let mut pending = vec![(tree.root_node(), false)];
    while let Some((node, is_test)) = pending.pop() {
        if is_test {
            surveyor.found.tests.push(line_of(node)..=node.end_position().row as u32 + 1);
        } else if surveyor.visit(node) {
            let children: Vec<Node> = node.children(&mut node.walk()).collect();
            // In Rust a test attribute is the sibling before the item that it marks.
            let mut is_marked = false;
            let marked = children.into_iter().map(|child| {
                let is_attribute = child.kind() == "attribute_item";
                let text = if is_attribute { surveyor.text(child) } else { "" };
                let is_test = is_marked || text.contains("cfg(test") || text.ends_with("test]");
                is_marked = is_test && (is_attribute || child.is_extra());
                (child, is_test)
            });
            pending.extend(marked.collect::<Vec<_>>().into_iter().rev());
        }
    }
    Some(surveyor.found)
}

fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

struct Surveyor<'a> {
    language: Language,
    source: &'a [u8],
    changed: &'a BTreeSet<u32>,
    found: Survey,
}

impl<'a> Surveyor<'a> {
    fn text(&self, node: Node) -> &'a str {
        str::from_utf8(&self.source[node.byte_range()]).unwrap_or_default()
    }

    fn replace(&mut self, node: Node, with: impl Into<String>) {
        if self.changed.contains(&line_of(node)) {
            self.found.breaks.push(Break {
                line: line_of(node),
                bytes: node.byte_range(),
                with: with.into(),
            });
        }
    }

    fn swap(&mut self, token: Node) {
        let swaps =
            SWAPS.iter().find(|(plain, _)| *plain == token.kind()).map_or(&[][..], |(_, swaps)| swaps);
        swaps.iter().for_each(|&with| self.replace(token, with));
    }

    /// Notes the breaks of `node` itself, and says whether to look inside it.
    fn visit(&mut self, node: Node) -> bool {
        let kind = node.kind();
        let is_text = ["string", "comment", "regex"].iter().any(|word| kind.contains(word));
        let is_declaration = matches!(kind, "type" | "type_annotation" | "attribute_item" | "token_tree")
            || kind.ends_with("_type");
        let starts = |start: &&str| self.source[node.byte_range()].starts_with(start.as_bytes());
        if is_text || is_declaration || (kind.ends_with("_statement") && INCIDENTAL.iter().any(starts)) {
            return false;
        }
        match kind {
            "true" | "false" if node.is_named() => self.replace(node, self.opposite(node)),
            "integer" | "integer_literal" | "int_literal" | "number" if node.is_named() => {
                let next = self
                    .text(node)
                    .replace('_', "")
                    .parse::<u64>()
                    .ok()
                    .and_then(|number| number.checked_add(1));
                next.into_iter().for_each(|next| self.replace(node, next.to_string()));
            }
            "not_operator" | "unary_expression" => {
                node.child(0)
                    .filter(|sign| matches!(sign.kind(), "not" | "!"))
                    .into_iter()
                    .for_each(|sign| self.replace(sign, ""));
            }
            "if_statement" | "if_expression" | "elif_clause" => self.invert(node),
            "function_item" => self.cut_short(node),
            _ => {}
        }
        if OPERATIONS.contains(&kind) {
            node.children(&mut node.walk())
                .filter(|child| !child.is_named())
                .for_each(|token| self.swap(token));
        }
        if STATEMENTS.contains(&kind) {
            self.drop_statement(node);
        }
        true
    }

    fn opposite(&self, boolean: Node) -> &'static str {
        SWAPS.iter().find(|(plain, _)| *plain == self.text(boolean)).map_or("", |(_, swaps)| swaps[0])
    }

    fn invert(&mut self, branch: Node) {
        let Some(condition) =
            branch.child_by_field_name("condition").filter(|found| !found.kind().starts_with("let_"))
        else {
            return;
        };
        let text = self.text(condition);
        let inverted = match self.language {
            Language::Python => format!("not ({text})"),
            Language::Script => format!("(!{text})"),
            Language::Rust | Language::Go => format!("!({text})"),
        };
        self.replace(condition, inverted);
    }

    /// A Rust function's result is an expression that cannot be dropped, but can always be a panic.
    fn cut_short(&mut self, function: Node) {
        let body = function
            .child_by_field_name("body")
            .filter(|_| function.child_by_field_name("return_type").is_some());
        let result = body
            .and_then(|body| body.named_children(&mut body.walk()).filter(|child| !child.is_extra()).last());
        if let Some(result) = result {
            let text = self.text(result);
            if !(DEFAULTS.contains(&text) || text.ends_with("::new()") || text.ends_with("::default()")) {
                self.replace(result, "Default::default()");
            }
            self.replace(result, "unimplemented!()");
        }
    }

    fn drop_statement(&mut self, statement: Node) {
        let text = self.text(statement);
        let is_empty = matches!(text, "..." | "return" | "return;" | "return None");
        let is_block = self.language == Language::Rust && !text.ends_with(';');
        // `name: type` declares a field and does nothing.
        let is_annotation = statement
            .named_child(0)
            .is_some_and(|only| only.kind() == "assignment" && only.child_by_field_name("right").is_none());
        if !(is_only_text(statement) || is_empty || is_block || is_annotation || text.starts_with("__")) {
            let nothing = match self.language {
                Language::Python => "pass".into(),
                Language::Script => ";".into(),
                Language::Go if statement.kind() == "return_statement" => format!("panic(0); {text}"),
                Language::Rust | Language::Go => String::new(),
            };
            self.replace(statement, nothing);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn broken_lines(extension: &str, source: &str, lines: RangeInclusive<u32>) -> Vec<String> {
        let found = survey(extension, source.as_bytes(), &lines.collect()).unwrap();
        let apply = |one: &Break| {
            let broken = [&source[..one.bytes.start], &one.with, &source[one.bytes.end..]].concat();
            broken.lines().nth(one.line as usize - 1).unwrap().trim().to_owned()
        };
        found.breaks.iter().map(apply).collect()
    }

    #[test]
    fn only_layout_and_comments_leave_a_program_the_same() {
        let same =
            |extension, one: &str, other: &str| is_same_program(extension, one.as_bytes(), other.as_bytes());
        assert!(same("py", "def f():\n    'Old'\n    return 1\n", "def f():\n  'New'\n  return  1 # one\n"));
        assert!(same("rs", "/// Old\nfn f() {}", "/// New\nfn f() {\n}\n"));
        assert!(!same("py", "if a:\n  b()\n  c()\n", "if a:\n  b()\nc()\n"));
        assert!(!same("py", "a = 'x\\ny'", "a = 'x\\nz'"));
        assert!(!same("go", "package p\n", "//go:build ignore\npackage p\n"));
        assert!(!same("sh", "a", "a # b"));
    }

    #[test]
    fn each_language_is_broken_only_in_its_changed_code() {
        let python = "def f(a, b):\n    'a < b'\n    return a < b  # a + b\ndef g(a):\n    return a + a\n";
        assert_eq!(
            broken_lines("py", python, 1..=3),
            ["pass  # a + b", "return a <= b  # a + b", "return a >= b  # a + b"]
        );
        assert!(
            broken_lines("py", "TYPE_CHECKING = False\nif TYPE_CHECKING:\n    import a\n", 1..=3).is_empty()
        );
        let script = "function f(a: Array<1>) {\n  // a + a\n  const b = a && `${a + a}` && true;\n}\n";
        assert_eq!(
            broken_lines("ts", script, 1..=4),
            [
                "const b = a && `${a + a}` || true;",
                "const b = a || `${a + a}` && true;",
                "const b = a && `${a + a}` && false;"
            ]
        );
        assert_eq!(broken_lines("js", "if (a) go();\n", 1..=1), ["if (!(a)) go();", "if (a) ;"]);
        let go = "package p\nfunc f(a int) {\n\tn += a * 2 // 1\n}\n";
        assert_eq!(
            broken_lines("go", go, 3..=3),
            ["n -= a * 2 // 1", "// 1", "n += a / 2 // 1", "n += a * 3 // 1"]
        );
        let rust = "fn f(a: Vec<u8>) -> bool {\n    !a.is_empty()\n}\n#[cfg(test)]\nmod tests {\n    const N: u8 = 1 + 1;\n}\n";
        assert_eq!(
            broken_lines("rs", rust, 1..=7),
            ["Default::default()", "unimplemented!()", "a.is_empty()"]
        );
        assert_eq!(survey("rs", rust.as_bytes(), &BTreeSet::new()).unwrap().tests, [4..=4, 5..=7]);
    }
}
