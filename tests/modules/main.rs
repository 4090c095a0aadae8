//! Each module uses only those before it in `docs/architecture.md`, and no files import each other.
//!
//! This needs only the standard library, so it also runs without a build of the program:
//! `rustc --edition 2024 --test tests/modules/main.rs -o target/modules && target/modules`.

mod engines;
mod imports;
mod tokens;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use self::imports::{Import, imports};

fn of_the_program() -> Vec<Import> {
    imports(&|file| fs::read_to_string(format!("src/{file}")).ok())
}

/// The names in the first column of the table of modules.
fn documented_order(page: &str) -> Vec<&str> {
    page.lines()
        .skip_while(|line| !line.starts_with("| Module |"))
        .map_while(|line| line.split('|').nth(1))
        .flat_map(|cell| cell.split('`').skip(1).step_by(2))
        .collect()
}

fn out_of_order(imports: &[Import], order: &[&str]) -> BTreeSet<String> {
    let place = |name: &str| order.iter().position(|known| *known == name);
    let fault = |import: &Import| {
        let from = import.from.first()?;
        let to = import.to.first()?;
        match (place(from), place(to)) {
            (None, _) => Some(format!("`{from}` is not in the table")),
            (_, None) => Some(format!("`{to}` is not in the table")),
            (from, to) => (from < to).then(|| import.to_string()),
        }
    };
    imports.iter().filter_map(fault).collect()
}

/// A folder counts as one with all that it holds, except among its own children, where its name
/// stands for its own file.
fn circles(imports: &[Import]) -> Vec<String> {
    let mut graphs: BTreeMap<&[String], Graph> = BTreeMap::new();
    for import in imports {
        let Import { from, to, .. } = import;
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        let graph = graphs.entry(&from[..shared]).or_default();
        graph.insert((from.get(shared), to.get(shared)), import);
    }
    let mut circles = Vec::new();
    for graph in graphs.values_mut() {
        while let Some(circle) = shortest_circle(graph) {
            let steps = circle.iter().filter_map(|edge| graph.remove(edge));
            circles.push(Vec::from_iter(steps.map(Import::to_string)).join("; "));
        }
    }
    circles
}

/// A child of a module, or with no name, the module's own file.
type Node<'a> = Option<&'a String>;
type Edge<'a> = (Node<'a>, Node<'a>);
type Graph<'a> = BTreeMap<Edge<'a>, &'a Import>;

fn shortest_circle<'a>(graph: &Graph<'a>) -> Option<Vec<Edge<'a>>> {
    let mut joined: BTreeSet<Edge> = graph.keys().copied().collect();
    let mut routes: VecDeque<Vec<Edge>> = graph.keys().map(|edge| vec![*edge]).collect();
    while let Some(route) = routes.pop_front() {
        let start = route[0].0;
        let end = route[route.len() - 1].1;
        if start == end {
            return Some(route);
        }
        for &(from, to) in graph.keys() {
            if from == end && joined.insert((start, to)) {
                routes.push_back([&route[..], &[(from, to)]].concat());
            }
        }
    }
    None
}

#[test]
fn each_module_uses_only_those_before_it() {
    let page = fs::read_to_string("docs/architecture.md").unwrap();
    let faults = out_of_order(&of_the_program(), &documented_order(&page));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_files_or_folders_import_each_other() {
    let circles = circles(&of_the_program());
    assert!(circles.is_empty(), "\n{}", circles.join("\n"));
}

/// A sound program with one more line in `file`.
fn planted(file: &str, line: &str) -> Vec<Import> {
    let sound = BTreeMap::from([
        ("main.rs", "mod low; mod high;"),
        ("low.rs", "pub struct Low;"),
        (
            "high/mod.rs",
            "mod a; mod b; mod c; pub use a::A; pub use self::b::B as Bee;",
        ),
        ("high/a.rs", "use crate::low::Low; pub struct A;"),
        ("high/b.rs", "mod inner; pub struct B;"),
        ("high/b/inner.rs", "use super::super::A;"),
        ("high/c.rs", "fn c() -> super::Bee {}"),
    ]);
    imports(&|name| {
        let line = if name == file { line } else { "" };
        Some(format!("{line}\n{}", sound.get(name)?))
    })
}

#[test]
fn planted_circles_are_found() {
    for (file, line) in [
        ("high/a.rs", "use super::b::B;"),
        ("high/a.rs", "use super::Bee;"),
        ("high/a.rs", "mod inline { use super::super::Bee; }"),
        ("high/a.rs", "use super::c::*;"),
        (
            "high/a.rs",
            "use crate::{low::Low, high::{c::{self as sea}}};",
        ),
        (
            "high/a.rs",
            "fn f<'a>() { g('\"', crate::high::b::inner::f()) }",
        ),
        ("high/a.rs", "use crate::high; fn f() { high::b::f() }"),
        ("high/a.rs", "#[cfg(test)] mod tests { } use super::Bee;"),
        ("high/c.rs", "use super::DefinedInTheParent;"),
        ("high/b.rs", "use self::inner::X; use super::c::Y;"),
        ("low.rs", "impl crate::high::A {}"),
    ] {
        let mut imports = planted(file, line);
        imports.extend(planted("high/mod.rs", "fn drive() { c::c() }"));
        assert!(!circles(&imports).is_empty(), "{file}: {line}");
    }
}

#[test]
fn comments_strings_and_tests_import_nothing() {
    for line in [
        "// use super::Bee;",
        "mod inline { use super::A; }",
        "/* use super::Bee; */",
        r#"const S: &str = "\" super::Bee";"#,
        r##"const S: &str = r#"" super::Bee \"#;"##,
        "#[cfg(test)] mod tests { fn f() {} use super::super::Bee; }",
        "#[cfg(test)] mod absent;",
    ] {
        assert!(circles(&planted("high/a.rs", line)).is_empty(), "{line}");
    }
}

#[test]
fn a_planted_order_is_refused() {
    let faults = |table: &str| {
        let page = format!("| Module | Job |\n|---|---|\n{table}\n\n| `high` | Another table |");
        Vec::from_iter(out_of_order(&planted("", ""), &documented_order(&page)))
    };
    assert!(faults("| `low` | Before `high` |\n| `high` | |").is_empty());
    assert_eq!(faults("| `high`, `low` | |"), ["high::a uses low::Low"]);
    assert_eq!(faults("| `low` | |"), ["`high` is not in the table"]);
}
