//! No code outside an engine's folder and the one list says which engine it is.

use std::fs;

use crate::tokens::{is_word, tokens};

const LIST: &str = "engine/list";

fn read(module: &str) -> String {
    let file = fs::read_to_string(format!("src/{module}.rs"));
    let source = file.or(fs::read_to_string(format!("src/{module}/mod.rs")));
    source.expect(module)
}

/// The modules that `parent` declares outside its tests.
fn children(parent: &str) -> Vec<String> {
    let source = read(parent);
    let child = |words: &[&str]| match words {
        ["mod", name, ";"] if parent == "main" => Some(name.to_string()),
        ["mod", name, ";"] => Some(format!("{parent}/{name}")),
        _ => None,
    };
    tokens(&source).windows(3).filter_map(child).collect()
}

/// The words of `source` that name the engine in `folder`: identifiers that hold its name, and
/// strings that are its name. A string that only mentions it is prose.
fn mentions(source: &str, folder: &str) -> Vec<String> {
    let id = format!("\"{}\"", folder.replace('_', "."));
    let source = source.to_lowercase().replace(&id, &format!(" {folder} "));
    let source = source.replace(&format!("mod {folder};"), "");
    // Other engines have attention backends of these names.
    let source = source.replace("trtllm_mha", "").replace("trtllm_mla", "");
    let names_it = |word: &&str| word.replace('_', "").contains(&folder.replace('_', ""));
    let words = tokens(&source).into_iter().filter(|word| is_word(word));
    words.filter(names_it).map(str::to_owned).collect()
}

#[test]
fn only_its_folder_and_the_list_name_an_engine() {
    let mut engines = children("engine");
    engines.retain(|module| read(module).contains("impl Engine for"));
    assert!(engines.len() >= 3, "{engines:?}");

    let mut faults = Vec::new();
    let mut modules = vec!["main".to_owned()];
    while let Some(module) = modules.pop() {
        modules.extend(children(&module));
        let is_foreign = |engine: &&String| module != LIST && !module.starts_with(*engine);
        for engine in engines.iter().filter(is_foreign) {
            let words = mentions(&read(&module), engine.trim_start_matches("engine/"));
            faults.extend(words.iter().map(|word| format!("{module}: {word}")));
        }
    }
    faults.dedup();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn planted_names_are_found_and_prose_is_not() {
    for (folder, line, is_found) in [
        ("vllm", "use crate::engine::vllm::flags;", true),
        ("vllm", "let is_vllm = true;", true),
        ("vllm", r#"engine.name == "vllm""#, true),
        ("vllm", r#"id.to_string() == "vLLM""#, true),
        ("llama_cpp", "match id { Family::LlamaCpp => {} }", true),
        ("llama_cpp", r#"named("llama.cpp")"#, true),
        ("trtllm", "use crate::engine::trtllm::flags;", true),
        ("trtllm", "fn decodes_on_trtllm_mla() {}", false),
        ("vllm", "/// Either \"vllm\" or another.\n", false),
        ("vllm", r#"help("serve it with vLLM")"#, false),
        ("vllm", "#[cfg(test)] mod tests { use vllm::ID; }", false),
    ] {
        assert_eq!(!mentions(line, folder).is_empty(), is_found, "{line}");
    }
}
