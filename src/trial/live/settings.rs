//! The server's engine, release, method and tree against the pair's.

use crate::audit::Audit;
use crate::engine::{Release, Server, Version};
use crate::finding::{Code, Finding};
use crate::pair::{Method, TreeShape};

const RESTART: &str = "start the server as `draftlock export` gives it, or change the pair";

/// A pair that is given by flags with no tree takes the server's.
pub fn is_tree_open(audit: &Audit) -> bool {
    // A line that serves a GGUF means its build's default length.
    let has_a_default = audit.pair.is_launch_line && audit.target.checkpoint.gguf.is_some();
    audit.pair.folder.is_none() && audit.pair.intent.tree.is_empty() && !has_a_default
}

pub fn compare(audit: &Audit, server: &Server) -> Vec<Finding> {
    let lossy = server.description.lossy_setting.as_ref().map(|setting| {
        let message = format!(
            "with {} the server accepts tokens that the target would not have chosen",
            server.quoted(setting)
        );
        let help = "its output and its acceptance length are then not the pair's; unset that";
        Finding::new(Code::ServerLossy, message, help)
    });
    let findings = [
        engine(audit, server),
        method(audit, server),
        tree(audit, server),
        lossy,
    ];
    findings.into_iter().flatten().collect()
}

fn differs(audit: &Audit, key: &[&str], message: String) -> Finding {
    Finding::new(Code::ServerSettings, message, RESTART).at(audit.pair.label(key, "the pair's"))
}

fn engine(audit: &Audit, server: &Server) -> Option<Finding> {
    let named = audit.pair.intent.engine.as_ref()?;
    let reported = &server.description;
    let letters = |name: &str| name.to_lowercase().replace(['.', '-', '_', ' '], "");
    let engine = reported.engine();
    if letters(&named.name) != letters(&engine.to_string()) {
        let message = format!("the server is {engine}, and the pair is for {}", named.name);
        return Some(differs(audit, &["engine", "name"], message));
    }
    let of_ggufs = Release::named_by(&audit.pair).filter(|own| own.rules().loads_only_gguf());
    let release = |text| match &of_ggufs {
        // One that was built without its history calls itself build 1.
        Some(own) if audit.target.checkpoint.gguf.is_some() => {
            let build = own.rules().version_of(text);
            build.filter(|build| *build >= own.tables.oldest())
        }
        _ => Some(engine.release_of(Version::parse_dotted(text)?)),
    };
    let ours = release(named.version.as_deref()?)?;
    let theirs = release(reported.release.as_deref()?)?;
    (ours != theirs).then(|| {
        let message = format!("the server is {engine} {theirs}, and the audit was for {ours}");
        let help = format!("name that release, with `--engine {}@{theirs}`", named.name);
        let label = audit.pair.label(&["engine", "version"], "the pair's");
        Finding::new(Code::OtherRelease, message, help).at(label)
    })
}

fn method(audit: &Audit, server: &Server) -> Option<Finding> {
    let ours = audit.method()?;
    let reported = &server.description;
    let theirs = match &reported.method {
        Some(spelling) if (reported.terms.spells)(ours, spelling) => return None,
        Some(all)
            if all
                .split(", ")
                .any(|own| (reported.terms.spells)(ours, own)) =>
        {
            let message = format!(
                "the server drafts by {}, so its acceptance is not that of the pair's draft alone",
                server.quoted(all)
            );
            let help = "test the pair on a server that has only its draft's type";
            return Some(Finding::new(Code::EngineNotAudited, message, help));
        }
        Some(spelling) => format!("runs {}", server.quoted(spelling)),
        None if matches!(ours, Method::Eagle | Method::Eagle3) => {
            format!("has no {}", reported.terms.method_flag?)
        }
        None => return None,
    };
    let message = format!("the server {theirs}, and the pair's method is {ours}");
    Some(differs(audit, &["method"], message))
}

fn tree(audit: &Audit, server: &Server) -> Option<Finding> {
    let ours = audit.effective_tree();
    let reported = &server.description;
    let theirs = match reported.tree {
        _ if is_tree_open(audit) => return None,
        Some(theirs) if is_same(theirs, ours, audit) => return None,
        Some(theirs) => format!("the server's tree is {theirs}"),
        None if !reported.terms.drafts_trees && ours.topk > 1 => {
            format!("{} drafts only chains", reported.engine())
        }
        None => return None,
    };
    let message = format!("{theirs}, and the pair's is {ours}");
    Some(differs(audit, &["tree"], message))
}

/// The engines count a block's steps differently.
fn is_same(theirs: TreeShape, ours: TreeShape, audit: &Audit) -> bool {
    match audit.method() {
        Some(Method::Dflash | Method::Dspark) => theirs.draft_tokens == ours.draft_tokens,
        _ => theirs == ours,
    }
}
