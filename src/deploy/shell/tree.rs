//! A shell script as it is written, before anything in it is expanded.

use std::rc::Rc;

use crate::deploy::text::Text;

pub type Script = Vec<Node>;

#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    Simple(Simple),
    /// Commands with `&&` (true) or `||` (false) before each but the first.
    Chain(Box<Node>, Vec<(bool, Node)>),
    Not(Box<Node>),
    Group(Script),
    /// Its variables end with it, as do those of a background command or a part of a pipeline.
    Subshell(Script),
    /// Each condition with what it guards, and what is left for `else`.
    If(Vec<(Script, Script)>, Script),
    Case(Word, Vec<(Vec<Word>, Script)>),
    For(String, Vec<Word>, Script),
    /// Any loop whose rounds cannot be counted: what is run before each, and its body.
    While(Script, Script),
    Function(String, Rc<Node>),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Simple {
    pub words: Vec<Word>,
    /// Each `NAME=` or `NAME+=` with the items in its brackets.
    pub arrays: Vec<(String, Vec<Word>)>,
    /// A here-document or a here-string.
    pub input: Option<Word>,
    pub outputs: Vec<Word>,
}

pub type Word = Vec<Part>;

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    /// With whether it is quoted.
    Text(Text, bool),
    Quoted(Word),
    Parameter(Parameter),
    Command(Script),
    Arithmetic(Word),
}

/// `$NAME`, or `${NAME[index]operator word}`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    pub name: String,
    pub index: Option<String>,
    /// Empty where there is none. With one that is not read, the word holds all that follows.
    pub operator: &'static str,
    pub word: Word,
}

pub fn literal(text: &str) -> Word {
    vec![Part::Text(text.into(), false)]
}
