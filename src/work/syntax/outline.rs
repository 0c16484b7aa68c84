//! What is left of a program without its layout, comments, types, imports and version.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};
use tree_sitter::Node;

use super::{Language, Source, is_only_text, last_line_of, line_of};

const IMPORTS: [&str; 10] = [
    "import_statement",
    "import_from_statement",
    "future_import_statement",
    "import_declaration",
    "use_declaration",
    "using_directive",
    "preproc_include",
    "package_clause",
    "export_clause",
    "extern_crate_declaration",
];
const TYPES: [&str; 13] = [
    "type",
    "type_annotation",
    "type_arguments",
    "type_parameters",
    "type_parameter",
    "type_alias_declaration",
    "type_alias_statement",
    "interface_declaration",
    "function_signature",
    "method_signature",
    "ambient_declaration",
    "accessibility_modifier",
    "type_predicate_annotation",
];
/// Nodes that only wrap what matters.
const WRAPPERS: [&str; 10] = [
    "parenthesized_expression",
    "typed_parameter",
    "typed_default_parameter",
    "default_parameter",
    "required_parameter",
    "optional_parameter",
    "non_null_expression",
    "export_statement",
    "decorated_definition",
    "expression_statement",
];
const PUNCTUATION: [&str; 15] =
    ["(", ")", "{", "}", ",", ";", ":", "->", "\n", "\"", "'", "?", "export", "string_start", "string_end"];
/// How statements start that are there for type checkers, linters and packagers.
const FOR_TOOLS: [&str; 19] = [
    "if TYPE_CHECKING",
    "if typing.TYPE_CHECKING",
    "if t.TYPE_CHECKING",
    "TYPE_CHECKING =",
    "__all__",
    "@overload",
    "@t.overload",
    "@typing.overload",
    "@Override",
    "@SuppressWarnings",
    "#[allow",
    "#![allow",
    "#![warn",
    "#![deny",
    "#[expect",
    "#[inline",
    "#[must_use",
    "#[doc",
    "#![doc",
];

/// The lines of each version that the other's outline lacks. In a test, an import may be all that runs.
pub fn differing_lines(old: &Source, new: &Source, is_a_test: bool) -> (BTreeSet<u32>, BTreeSet<u32>) {
    let (old, new) = (old.outline(is_a_test), new.outline(is_a_test));
    let words =
        |outline: &[(&'_ str, u32)]| outline.iter().map(|(word, _)| word.to_string()).collect::<Vec<_>>();
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    let (mut gone, mut come) = (BTreeSet::new(), BTreeSet::new());
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &words(&old), &words(&new), deadline)
    {
        if step.tag() != DiffTag::Equal {
            gone.extend(old[step.old_range()].iter().map(|(_, line)| line));
            come.extend(new[step.new_range()].iter().map(|(_, line)| line));
        }
    }
    (gone, come)
}

impl Source<'_> {
    /// Each token and node that matters when the program runs, with its line.
    fn outline(&self, is_a_test: bool) -> Vec<(&str, u32)> {
        let root = self.tree.root_node();
        let (mut pending, mut outline) = (vec![(root, false)], Vec::new());
        while let Some((node, has_ended)) = pending.pop() {
            let kind = node.kind();
            if has_ended {
                outline.push(("end", last_line_of(node)));
            } else if self.is_dull(node, is_a_test) || (PUNCTUATION.contains(&kind) && !is_in_a_slice(node)) {
                continue;
            } else if node != root
                && (node.child_count() == 0
                    || kind.contains("string_content")
                    || kind.ends_with("literal") && kind.contains("string"))
            {
                outline.extend(self.text(node).split('\n').zip(line_of(node)..));
            } else {
                let is_only_bracketed = kind == "tuple_pattern" && node.child_count() == 3;
                if node != root
                    && !WRAPPERS.contains(&kind)
                    && !is_only_bracketed
                    && !is_a_cast(node, self.language)
                {
                    outline.push((kind, line_of(node)));
                    pending.push((node, true));
                }
                let children = self.children(node).into_iter().filter(|(_, is_test)| is_a_test || !is_test);
                let most = if is_a_cast(node, self.language) { 1 } else { usize::MAX };
                pending.extend(
                    children
                        .take(most)
                        .map(|(child, _)| (child, false))
                        .collect::<Vec<_>>()
                        .into_iter()
                        .rev(),
                );
            }
        }
        outline
    }

    pub(super) fn is_dull(&self, node: Node, is_a_test: bool) -> bool {
        let (kind, text) = (node.kind(), self.text(node));
        let is_typed_apart = self.language == Language::Python || self.language.is_script();
        let is_statement =
            ["_statement", "_declaration", "_item", "_definition", "annotation", "preproc_def"]
                .iter()
                .any(|end| kind.ends_with(end));
        let is_only_typed = |inner: Node| {
            TYPES.contains(&inner.kind())
                || (inner.kind() == "assignment" && inner.child_by_field_name("right").is_none())
        };
        (kind.contains("comment") && !text.starts_with("//go:") && !text.starts_with("// +build"))
            || (IMPORTS.contains(&kind) && !is_a_test)
            || (kind.ends_with("_declaration")
                && self.language.is_script()
                && !is_a_test
                && is_a_bare_require(text))
            || (kind == "mod_item" && text.ends_with(';') && !is_a_test)
            || (is_typed_apart && node.is_named() && TYPES.contains(&kind))
            || (is_typed_apart
                && is_statement
                && node.named_child_count() == 1
                && node.named_child(0).is_some_and(is_only_typed))
            || is_only_text(node)
            || (is_statement && FOR_TOOLS.iter().any(|start| text.starts_with(start)))
            || (is_statement && (sets_a_version(text) || text.contains("TypeVar(") && !text.contains('\n')))
    }
}

fn is_a_bare_require(declaration: &str) -> bool {
    declaration
        .split_once("= require(")
        .and_then(|(_, rest)| rest.split_once(')'))
        .is_some_and(|(_, after)| matches!(after, "" | ";"))
}

fn is_in_a_slice(node: Node) -> bool {
    node.kind() == ":" && node.parent().is_some_and(|parent| parent.kind().starts_with("slice"))
}

fn is_a_cast(node: Node, language: Language) -> bool {
    language.is_script() && matches!(node.kind(), "as_expression" | "satisfies_expression")
}

/// Such as `__version__ = "1.2.3"` or `#define APP_VERSION_MINOR 2`.
fn sets_a_version(statement: &str) -> bool {
    let statement = statement.trim_end_matches([';', '\n', '\r']);
    let defined = statement.strip_prefix("#define ").and_then(|rest| rest.split_once(' '));
    let Some((name, value)) = defined.or(statement.rsplit_once('=')).filter(|_| statement.len() < 120) else {
        return false;
    };
    let mut names = name.split(|character: char| !character.is_alphanumeric() && character != '_');
    let value = value.trim().trim_matches(['"', '\'']).trim_start_matches('v');
    let is_a_number = value.starts_with(|character: char| character.is_ascii_digit());
    let is_its_name = |name: &str| name.trim_matches('_').eq_ignore_ascii_case("version");
    is_a_number
        && if defined.is_some() {
            name.contains("VERSION")
        } else {
            value.contains('.') && names.any(is_its_name)
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_the_same(extension: &str, one: &str, other: &str) -> bool {
        let parse = |text| Source::parse(Language::of(extension).unwrap(), str::as_bytes(text)).unwrap();
        differing_lines(&parse(one), &parse(other), false) == Default::default()
    }

    #[test]
    fn layout_comments_types_imports_and_versions_leave_a_program_the_same() {
        for (extension, one, other) in [
            ("py", "def f():\n    'Old'\n    return 'a'\n", "def f():\n  'New'\n  return (\"a\") # one\n"),
            (
                "py",
                "def f(a, b=1):\n    c = a\n",
                "import typing\ndef f(a: int, b: int = 1) -> None:\n    c: int = a\n",
            ),
            ("py", "a = b = 0\n", "a = (\n    b\n) = 0\n"),
            ("js", "go();\n", "const a = require('a');\ngo();\n"),
            ("py", "__version__ = '1.2'\n", "__version__ = '1.3.dev0'\n"),
            (
                "ts",
                "function f(a) { return a }",
                "export interface A {}\nfunction f<T>(a: T): T {\n  return a as T;\n}",
            ),
            ("rs", "/// Old\nfn f() {}", "use a::b;\n/// New\n#[inline]\nfn f() {\n}\n#[test]\nfn t() {}"),
            ("c", "#define A_VERSION_MINOR 1\nint a;", "#define A_VERSION_MINOR 2\n/* a */ int a;"),
        ] {
            assert!(is_the_same(extension, one, other), "{other}");
        }
        for (extension, one, other) in [
            ("py", "if a:\n  b()\n  c()\n", "if a:\n  b()\nc()\n"),
            ("py", "a = 'x\\ny'", "a = 'x\\nz'"),
            ("py", "a = (b + c) * d", "a = b + c * d"),
            ("py", "a = b[1:]", "a = b[:1]"),
            ("py", "MIN_VERSION = '1.2'", "MIN_VERSION = '1.3'"),
            ("js", "a = `x${b}`", "a = `y${b}`"),
            ("rs", "fn f() { g()?; }", "fn f() { g(); }"),
            ("go", "package p\n", "//go:build ignore\npackage p\n"),
        ] {
            assert!(!is_the_same(extension, one, other), "{other}");
        }
    }
}
