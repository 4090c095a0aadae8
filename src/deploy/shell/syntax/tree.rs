//! A shell script as it is written, before anything in it is expanded.

use std::rc::Rc;

use crate::deploy::text::Text;

pub type Script = Vec<Node>;

#[derive(Debug, PartialEq, Eq)]
pub enum Node {
    Simple(Simple),
    /// One comparison between `[[` and `]]`.
    Test(Vec<Word>),
    /// Commands with `&&` (true) or `||` (false) before each but the first.
    Chain(Box<Node>, Vec<(bool, Node)>),
    Not(Box<Node>),
    Pipeline(Script),
    Group(Script),
    /// Its variables end with it, as do those of a background command.
    Subshell(Script),
    Redirected(Box<Node>, Redirections),
    /// Each condition with what it guards, and what is left for `else`.
    If(Vec<(Script, Script)>, Script),
    Case(Word, Vec<(Vec<Word>, Script)>),
    For(String, Vec<Word>, Script),
    /// The condition, the body, and the step of `for ((...))`.
    While(Script, Script, Script),
    Function(String, Rc<Node>),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Simple {
    /// Its first character.
    pub start: Text,
    /// A space between a backslash and the end of its line, where a shell would end the command.
    pub cut: Option<Text>,
    pub words: Vec<Word>,
    /// Each `NAME=` or `NAME+=` with the items in its brackets.
    pub arrays: Vec<(String, Vec<Word>)>,
    pub redirections: Redirections,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Redirections {
    /// A here-document, a here-string, or what `<` names as if `cat` printed it.
    pub input: Option<Word>,
    pub outputs: Vec<Output>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Output {
    /// Nothing for another descriptor or a command.
    pub file: Option<Word>,
    pub appends: bool,
    /// Whether it takes the standard output.
    pub is_standard: bool,
}

pub type Word = Vec<Part>;

#[derive(Debug, PartialEq, Eq)]
pub enum Part {
    /// With whether it is quoted.
    Text(Text, bool),
    Quoted(Word),
    Parameter(Parameter),
    Command(Script),
    /// `<(...)`, the name of a file with the output of these commands.
    Process(Script),
    Arithmetic(Word),
}

/// `$NAME`, or `${NAME[index]operator word/replacement}`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Parameter {
    pub form: Form,
    pub name: String,
    pub index: Option<Word>,
    /// Empty where there is none. With one that is not read, the word holds all that follows.
    pub operator: &'static str,
    pub word: Word,
    pub replacement: Word,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Value,
    /// `${#NAME}`
    Length,
    /// `${!NAME}`
    Indirect,
}

pub fn literal(text: &str) -> Word {
    vec![Part::Text(text.into(), false)]
}

/// A command that the script does not spell out.
pub fn command(name: &str, argument: Word) -> Node {
    Node::Simple(Simple {
        words: vec![literal(name), vec![Part::Quoted(argument)]],
        ..Simple::default()
    })
}

pub fn chain(first: Node, rest: Vec<(bool, Node)>) -> Node {
    if rest.is_empty() {
        first
    } else {
        Node::Chain(Box::new(first), rest)
    }
}
