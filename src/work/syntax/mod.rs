//! Source files as trees: what in them is behaviour, how a line can be broken, and how to see that it is reached.

mod breaks;
mod colours;
mod outline;
mod probes;

use tree_sitter::{Node, Parser, Tree};

pub use breaks::{Break, Spot};
pub use colours::Colour;
pub use outline::differing_lines;
pub use probes::{Anchor, only};
pub use probes::{Edit, HITS};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    C,
    Cpp,
    CSharp,
    Ruby,
}

pub struct Source<'a> {
    language: Language,
    bytes: &'a [u8],
    tree: Tree,
}

const FUNCTIONS: [&str; 15] = [
    "function_item",
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
    "method_declaration",
    "constructor_declaration",
    "accessor_declaration",
    "local_function_statement",
    "func_literal",
    "closure_expression",
    "method",
    "singleton_method",
];

impl Language {
    pub fn of(extension: &str) -> Option<Self> {
        Some(match extension {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" => Self::Java,
            "c" => Self::C,
            "cc" | "cpp" | "cxx" | "h" | "hh" | "hpp" => Self::Cpp,
            "cs" => Self::CSharp,
            "rb" => Self::Ruby,
            _ => return None,
        })
    }

    fn is_script(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

impl<'a> Source<'a> {
    pub fn parse(language: Language, bytes: &'a [u8]) -> Option<Self> {
        let grammar = match language {
            Language::Rust => tree_sitter_rust::LANGUAGE,
            Language::Python => tree_sitter_python::LANGUAGE,
            Language::JavaScript => tree_sitter_javascript::LANGUAGE,
            Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Language::Go => tree_sitter_go::LANGUAGE,
            Language::Java => tree_sitter_java::LANGUAGE,
            Language::C => tree_sitter_c::LANGUAGE,
            Language::Cpp => tree_sitter_cpp::LANGUAGE,
            Language::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Language::Ruby => tree_sitter_ruby::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        Some(Self { language, bytes, tree: parser.parse(bytes, None)? })
    }

    fn text(&self, node: Node) -> &'a str {
        str::from_utf8(&self.bytes[node.byte_range()]).unwrap_or_default()
    }

    /// A node's children, each with whether it is a Rust test: an attribute that says so, or what that marks.
    fn children<'t>(&self, node: Node<'t>) -> Vec<(Node<'t>, bool)> {
        let (mut children, mut is_marked) = (Vec::new(), false);
        for child in node.children(&mut node.walk()) {
            let is_attribute = child.kind() == "attribute_item";
            let text = if is_attribute { self.text(child) } else { "" };
            let is_test = is_marked
                || text.contains("cfg(test")
                || text.contains("cfg(all(test")
                || text.ends_with("test]");
            is_marked = is_test && (is_attribute || child.is_extra());
            children.push((child, is_test));
        }
        // `#[ignore]` may come before `#[test]`.
        for index in (1..children.len()).rev() {
            children[index - 1].1 |= children[index].1 && children[index - 1].0.kind() == "attribute_item";
        }
        children
    }

    /// The file without the tests at its top level, and those tests.
    pub fn halves(&self) -> (Vec<u8>, Vec<u8>) {
        let (mut code, mut tests, mut done) = (Vec::new(), Vec::new(), 0);
        for (test, _) in self.children(self.tree.root_node()).into_iter().filter(|(_, is_test)| *is_test) {
            code.extend(&self.bytes[done..test.start_byte()]);
            tests.extend([b"\n", &self.bytes[test.byte_range()]].concat());
            done = test.end_byte();
        }
        code.extend(&self.bytes[done..]);
        (code, tests)
    }
}

fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

fn last_line_of(node: Node) -> u32 {
    node.end_position().row as u32 + 1
}

fn function_around(node: Node) -> Option<Node> {
    std::iter::successors(node.parent(), Node::parent).find(|above| FUNCTIONS.contains(&above.kind()))
}

/// A docstring, or a directive such as `"use strict"`.
fn is_only_text(statement: Node) -> bool {
    statement.kind() == "expression_statement"
        && statement.named_child(0).is_some_and(|only| only.kind() == "string")
}
