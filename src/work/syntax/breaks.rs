//! The ways to break each changed line, the best first.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tree_sitter::Node;

use super::{Anchor, Language, Source, function_around, last_line_of, line_of};

/// One replacement in a file's bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Break {
    pub bytes: Range<usize>,
    pub with: String,
    kind: Kind,
}

/// In order of how much a test that misses it says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Comparison,
    Logic,
    Inversion,
    Arithmetic,
    Boolean,
    Dropped,
    Result,
    Number,
    /// The opposite of a comparison.
    Opposite,
}

/// A changed line that does something.
#[derive(Debug, Clone, Default)]
pub struct Spot {
    pub line: u32,
    /// It may have none.
    pub breaks: Vec<Break>,
    /// The statement that it is part of, where that is in a function.
    pub anchor: Option<Anchor>,
    /// That function, or else the whole file.
    pub context: Range<usize>,
}

const SWAPS: [(&str, &str, Kind); 31] = [
    ("<", "<=", Kind::Comparison),
    ("<=", "<", Kind::Comparison),
    (">", ">=", Kind::Comparison),
    (">=", ">", Kind::Comparison),
    ("<", ">=", Kind::Opposite),
    ("<=", ">", Kind::Opposite),
    (">", "<=", Kind::Opposite),
    (">=", "<", Kind::Opposite),
    ("..=", "..", Kind::Comparison),
    ("&&", "||", Kind::Logic),
    ("||", "&&", Kind::Logic),
    ("and", "or", Kind::Logic),
    ("or", "and", Kind::Logic),
    ("==", "!=", Kind::Inversion),
    ("!=", "==", Kind::Inversion),
    ("===", "!==", Kind::Inversion),
    ("!==", "===", Kind::Inversion),
    ("in", "not in", Kind::Inversion),
    ("not in", "in", Kind::Inversion),
    ("is", "is not", Kind::Inversion),
    ("is not", "is", Kind::Inversion),
    ("+", "-", Kind::Arithmetic),
    ("-", "+", Kind::Arithmetic),
    ("*", "+", Kind::Arithmetic),
    ("/", "*", Kind::Arithmetic),
    ("//", "*", Kind::Arithmetic),
    ("%", "*", Kind::Arithmetic),
    ("+=", "-=", Kind::Arithmetic),
    ("-=", "+=", Kind::Arithmetic),
    ("*=", "+=", Kind::Arithmetic),
    ("??", "&&", Kind::Logic),
];
/// Parts of the kinds of node whose unnamed children are operators.
const OPERATIONS: [&str; 6] = [
    "binary",
    "_operator",
    "augmented_assignment",
    "compound_assignment",
    "operator_assignment",
    "range_expression",
];
const BRANCHES: [&str; 10] = [
    "if_statement",
    "if_expression",
    "elif_clause",
    "ternary_expression",
    "conditional_expression",
    "if",
    "elsif",
    "unless",
    "if_modifier",
    "unless_modifier",
];
/// How statements start that no test is expected to notice.
const INCIDENTAL: [&str; 33] = [
    "log.",
    "logger.",
    "logging.",
    "LOG.",
    "LOGGER.",
    "self.log",
    "this.log",
    "_log",
    "console.",
    "log::",
    "tracing::",
    "trace!",
    "debug!",
    "info!",
    "warn!",
    "debug_assert",
    "assert",
    "unreachable!",
    "unimplemented!",
    "todo!",
    "if __name__",
    "raise NotImplementedError",
    "time.sleep",
    "time.Sleep",
    "Thread.sleep",
    "free(",
    "pass",
    "...",
    "__",
    "fprintf(stderr",
    "global ",
    "defer ",
    "super(",
];
/// In a comment, they leave its line or the function that it heads unmutated.
const MARKS: [&str; 5] =
    ["tribunal: no mutant", "pragma: no cover", "pragma: no mutate", "mutants::skip", "istanbul ignore"];

impl Break {
    /// Whether any test that looks at the line's effect must notice it.
    pub fn is_coarse(&self) -> bool {
        matches!(self.kind, Kind::Inversion | Kind::Dropped | Kind::Result | Kind::Opposite)
    }

    /// Whether it looks like a slip that a programmer could make.
    pub fn is_subtle(&self) -> bool {
        !matches!(self.kind, Kind::Dropped | Kind::Result)
            && !self.with.contains("not (")
            && !self.with.contains("!(")
    }

    pub fn made_in(&self, source: &[u8]) -> Vec<u8> {
        [&source[..self.bytes.start], self.with.as_bytes(), &source[self.bytes.end..]].concat()
    }
}

impl Source<'_> {
    /// The spots among `changed` lines, and those of these lines that a comment excludes.
    pub fn spots(&self, changed: &BTreeSet<u32>) -> (Vec<Spot>, Vec<u32>) {
        let mut surveyor = Surveyor { source: self, changed, spots: BTreeMap::new() };
        let mut pending = vec![self.tree.root_node()];
        while let Some(node) = pending.pop() {
            if changed.range(line_of(node)..=last_line_of(node)).next().is_some() && surveyor.visit(node) {
                pending.extend(
                    self.children(node)
                        .into_iter()
                        .rev()
                        .filter(|(_, is_test)| !is_test)
                        .map(|(child, _)| child),
                );
            }
        }
        let lines: Vec<&[u8]> = self.bytes.split(|&byte| byte == b'\n').collect();
        let is_marked = |line: usize| {
            let text = String::from_utf8_lossy(lines.get(line).copied().unwrap_or_default());
            MARKS.iter().any(|mark| text.contains(mark))
        };
        let (mut spots, mut excluded) = (Vec::new(), Vec::new());
        for mut spot in surveyor.spots.into_values() {
            let head = memchr::memchr_iter(b'\n', &self.bytes[..spot.context.start]).count();
            let is_in_a_marked_function =
                spot.anchor.is_some() && (is_marked(head) || is_marked(head.saturating_sub(1)));
            spot.breaks.sort_by_key(|one| one.kind);
            if is_marked(spot.line as usize - 1) || is_in_a_marked_function {
                excluded.push(spot.line)
            } else {
                spots.push(spot)
            }
        }
        (spots, excluded)
    }
}

struct Surveyor<'a> {
    source: &'a Source<'a>,
    changed: &'a BTreeSet<u32>,
    spots: BTreeMap<u32, Spot>,
}

impl Surveyor<'_> {
    /// The spot of the first changed line that `node` has, up to `last`.
    fn spot(&mut self, node: Node, last: u32) -> Option<&mut Spot> {
        let line = *self.changed.range(line_of(node)..=last).next()?;
        let context =
            function_around(node).map_or(0..self.source.bytes.len(), |function| function.byte_range());
        let spot = self.spots.entry(line).or_insert(Spot { line, context, ..Spot::default() });
        // The outermost statement on a line runs whenever any of it does.
        spot.anchor = spot.anchor.take().or_else(|| self.source.anchor(node));
        Some(spot)
    }

    fn replace(&mut self, node: Node, with: impl Into<String>, kind: Kind) {
        let one = Break { bytes: node.byte_range(), with: with.into(), kind };
        if one.with != self.source.text(node)
            && let Some(spot) = self.spot(node, last_line_of(node))
        {
            spot.breaks.push(one);
        }
    }

    /// Notes the breaks of `node` itself, and says whether to look inside it.
    fn visit(&mut self, node: Node) -> bool {
        let (kind, text, is_statement) =
            (node.kind(), self.source.text(node), self.source.is_a_statement(node));
        let is_text = ["string", "regex", "heredoc"].iter().any(|word| kind.contains(word));
        let is_declaration = matches!(
            kind,
            "attribute_item" | "token_tree" | "decorator" | "annotation" | "enum_body" | "enumerator_list"
        );
        let passes_an_error_on = text.starts_with("if err != nil {") && text.lines().count() <= 3;
        let is_incidental = (is_statement || kind == "if_statement")
            && (INCIDENTAL.iter().any(|start| text.starts_with(start)) || passes_an_error_on);
        if is_text
            || is_declaration
            || is_incidental
            || kind.ends_with("_type")
            || self.source.is_dull(node, false)
        {
            return false;
        }
        if is_statement {
            self.spot(node, line_of(node));
            self.drop_statement(node);
        }
        match text {
            "true" | "True" if node.child_count() == 0 => {
                self.replace(node, text.replace("true", "false").replace("True", "False"), Kind::Boolean)
            }
            "false" | "False" if node.child_count() == 0 => {
                self.replace(node, text.replace("false", "true").replace("False", "True"), Kind::Boolean)
            }
            _ if node.child_count() == 0 && (kind.contains("int") || kind.starts_with("number")) => {
                let next = text.replace('_', "").parse::<u64>().ok().and_then(|number| number.checked_add(1));
                next.into_iter().for_each(|next| self.replace(node, next.to_string(), Kind::Number));
            }
            _ if node.is_named() && BRANCHES.contains(&kind) => self.invert(node),
            _ => {}
        }
        if OPERATIONS.iter().any(|part| kind.contains(part))
            || kind.starts_with("assignment")
            || kind.contains("unary")
        {
            self.swap_operators(node);
        }
        true
    }

    fn swap_operators(&mut self, node: Node) {
        let children: Vec<Node> = node.children(&mut node.walk()).collect();
        let joins_text = children.iter().any(|child| child.kind().contains("string"));
        for (place, sign) in children.iter().enumerate().filter(|(_, child)| !child.is_named()) {
            if place == 0 && matches!(sign.kind(), "not" | "!") {
                self.replace(*sign, "", Kind::Inversion);
            }
            for &(_, with, kind) in SWAPS.iter().filter(|swap| swap.0 == sign.kind() && place > 0) {
                let is_pythons =
                    self.source.language == Language::Python || !["in", "is"].contains(&sign.kind());
                if is_pythons && !(joins_text && kind == Kind::Arithmetic) {
                    self.replace(*sign, with, kind);
                }
            }
        }
    }

    fn invert(&mut self, branch: Node) {
        let Some(condition) =
            branch.child_by_field_name("condition").filter(|found| !found.kind().starts_with("let_"))
        else {
            return;
        };
        let text = self.source.text(condition);
        let inverted = match condition.kind() {
            _ if self.source.language == Language::Python => format!("not ({text})"),
            "parenthesized_expression" | "condition_clause" => format!("(!{text})"),
            _ => format!("!({text})"),
        };
        self.replace(condition, inverted, Kind::Inversion);
    }

    /// A statement that only has an effect is dropped, and one that gives a result gives an empty one.
    fn drop_statement(&mut self, statement: Node) {
        let (language, kind, text) = (self.source.language, statement.kind(), self.source.text(statement));
        let inner = if kind == "expression_statement" {
            statement.named_child(0).unwrap_or(statement)
        } else {
            statement
        };
        let is_last = statement.next_named_sibling().is_none_or(|next| next.is_extra());
        let is_a_body = statement.parent().and_then(|block| block.parent()) == function_around(statement);
        let returns = matches!(inner.kind(), "return_statement" | "return_expression" | "return");
        let is_a_tail = is_last
            && is_a_body
            && (language == Language::Ruby || (language == Language::Rust && !text.ends_with(';')));
        if let Some(result) =
            if returns { inner.named_child(0) } else { Some(statement).filter(|_| is_a_tail) }
        {
            let is_empty = ["None", "nil", "null", "NULL", "0", "\"\"", "false", "()", "vec![]", "Ok(())"]
                .contains(&self.source.text(result));
            for empty in self.empty_results(statement).iter().filter(|_| !is_empty && !result.is_extra()) {
                self.replace(result, *empty, Kind::Result);
            }
            return;
        }
        // Without an assignment to a name, the next line would fail for want of it, whatever the tests look at.
        let sets_a_part = inner
            .child_by_field_name("left")
            .is_some_and(|left| self.source.text(left).contains(['.', '[', '>', '@']));
        let acts = [
            "call",
            "invocation",
            "await",
            "try_expression",
            "update",
            "raise",
            "throw",
            "delete",
            "inc_",
            "dec_",
        ];
        if sets_a_part && inner.kind().contains("assignment")
            || acts.iter().any(|part| inner.kind().contains(part))
        {
            let nothing = match language {
                Language::Python => "pass",
                Language::Ruby => "nil",
                Language::Rust if !text.ends_with(';') => return,
                Language::Rust | Language::Go => "",
                _ => ";",
            };
            self.replace(statement, nothing, Kind::Dropped);
        }
    }

    fn empty_results(&self, statement: Node) -> &'static [&'static str] {
        let typed = ["result", "type", "return_type", "returns"]
            .iter()
            .find_map(|field| function_around(statement)?.child_by_field_name(field));
        let typed = typed.map_or("", |node| self.source.text(node));
        let is_a_number = ["int", "uint", "float", "double", "long", "short", "byte"]
            .iter()
            .any(|start| typed.starts_with(start));
        match self.source.language {
            Language::Python => &["None"],
            Language::JavaScript => &["undefined"],
            Language::TypeScript | Language::Tsx => &["undefined as never"],
            Language::Ruby => &["nil"],
            Language::Rust if typed.is_empty() => &[],
            Language::Rust => &["Default::default()", "Ok(Default::default())"],
            Language::CSharp => &["default"],
            Language::C => &["0"],
            Language::Cpp => &["{}"],
            Language::Go | Language::Java if typed.starts_with("bool") => &["false"],
            Language::Go | Language::Java if is_a_number => &["0"],
            Language::Go if typed == "string" => &["\"\""],
            Language::Go if typed.starts_with('(') => &[],
            Language::Go => &["nil"],
            Language::Java => &["null"],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line with its best break in it.
    fn broken(extension: &str, text: &str) -> Vec<String> {
        let source = Source::parse(Language::of(extension).unwrap(), text.as_bytes()).unwrap();
        let show = |spot: &Spot| {
            let made = String::from_utf8(spot.breaks.first()?.made_in(text.as_bytes())).unwrap();
            Some(made.lines().nth(spot.line as usize - 1)?.trim().to_owned())
        };
        source.spots(&(1..100).collect()).0.iter().filter_map(show).collect()
    }

    #[test]
    fn each_line_of_each_language_has_its_best_break() {
        for (extension, text, expected) in [
            (
                "py",
                "def f(a):\n    'a < b'\n    log.info(1)\n    b = g(a)\n    if not a:\n        h()\n    return a < b + 1  # a + b\n",
                &["if not (not a):", "pass", "return a <= b + 1  # a + b"][..],
            ),
            ("py", "def f(a):\n    return a > 1  # tribunal: no mutant\n", &[]),
            (
                "ts",
                "function f(a: Array<1>) {\n  if (a) go();\n  return `${a + a}`;\n}",
                &["if (!(a)) go();", "return undefined as never;"],
            ),
            (
                "go",
                "package p\nfunc f(a int) string {\n\tif err != nil {\n\t\treturn \"no\"\n\t}\n\tn += a\n\treturn g(a)\n}",
                &["n -= a", "return \"\""],
            ),
            (
                "rs",
                "fn f(a: Vec<u8>) -> bool {\n    !a.is_empty()\n}\n#[cfg(test)]\nmod tests {\n    const N: u8 = 1 + 1;\n}",
                &["a.is_empty()"],
            ),
            ("java", "class A {\nint f(int a) {\nsave(a);\nreturn a * 2;\n}\n}", &[";", "return a + 2;"]),
            ("c", "int f(int *a) {\nif (*a >= 2)\nreturn 1;\n}", &["if (*a > 2)", "return 2;"]),
            ("cpp", "bool A::f() {\nreturn a && b;\n}", &["return a || b;"]),
            (
                "cs",
                "class A {\nint F() {\nif (a) {\n}\nreturn G();\n}\n}",
                &["if (!(a)) {", "return default;"],
            ),
            ("rb", "def f(a)\n  save(a)\n  a.size\nend\n", &["nil", "nil"]),
        ] {
            assert_eq!(broken(extension, text), expected, "{extension}");
        }
    }
}
