//! Which stretches of a source are comments, texts, numbers and keywords.

use std::ops::Range;

use tree_sitter::Node;

use super::Source;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    Comment,
    Text,
    Number,
    Keyword,
}

impl Source<'_> {
    /// In order, and without overlap. The grammars name these alike, so none needs a query of its own.
    pub fn colours(&self) -> Vec<(Range<usize>, Colour)> {
        let (mut cursor, mut found) = (self.tree.walk(), Vec::new());
        loop {
            let colour = colour_of(cursor.node());
            found.extend(colour.map(|colour| (cursor.node().byte_range(), colour)));
            if colour.is_none() && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return found;
                }
            }
        }
    }
}

fn colour_of(node: Node) -> Option<Colour> {
    let kind = node.kind();
    if !node.is_named() {
        return kind.bytes().all(|byte| byte.is_ascii_lowercase()).then_some(Colour::Keyword);
    }
    match kind.trim_end_matches("_literal").rsplit('_').next()? {
        "comment" => Some(Colour::Comment),
        "string" | "char" | "character" | "rune" => Some(Colour::Text),
        "number" | "integer" | "int" | "float" | "real" | "true" | "false" | "none" | "null" | "nil" => {
            Some(Colour::Number)
        }
        _ => None,
    }
}
