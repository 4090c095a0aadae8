//! Which of an object's processes are one server, and what each server is called.

use std::collections::{HashMap, HashSet};

use crate::deploy::container::name_of;
use crate::deploy::form::Started;

/// The keys and roles that tell a leader from its workers, and not one server from another.
const ROLES: &str = "leader master worker workers head leadertemplate workertemplate headgroupspec workergroupspecs";
/// Keys that say nothing of which server it is.
const PLAIN: &str = "spec template containers services components engines members";

/// A process, with the path to its container.
pub struct Member {
    pub path: Vec<String>,
    pub started: Started,
}

/// The path up to where a leader and its workers part. KServe calls the leader `template`.
fn shared(path: &[String]) -> Option<&[String]> {
    let is_a_role = |step: &String| ROLES.split(' ').any(|role| step.eq_ignore_ascii_case(role));
    let is_a_part = |at: &usize| *at > 0 && ["services", "components"].contains(&&*path[at - 1]);
    let role = (0..path.len().saturating_sub(1)).find(|at| is_a_role(&path[*at]) && !is_a_part(at));
    Some(&path[..role?])
}

/// A leader takes its workers as copies. Where several servers are left, each has a part's name
/// after the object's.
pub fn servers(name: Option<&str>, members: Vec<Member>) -> Vec<Started> {
    let groups = members.iter().filter_map(|one| shared(&one.path));
    let groups: HashSet<Vec<String>> = groups.map(<[String]>::to_vec).collect();
    let mut leaders: Vec<Member> = Vec::new();
    let mut places: HashMap<Vec<String>, (usize, Vec<String>)> = HashMap::new();
    for Member { path, started } in members {
        let template = path
            .iter()
            .position(|step| step == "template")
            .map(|at| &path[..at]);
        let group = shared(&path).or(template.filter(|group| groups.contains(*group)));
        // Two containers of one pod are two servers.
        let pod = path[..path.len().saturating_sub(1)].to_vec();
        match group.and_then(|group| places.get(group)) {
            Some((at, own)) if *own != pod => {
                let copies = [started.process].into_iter().chain(started.copies);
                leaders[*at].started.copies.extend(copies);
            }
            Some(_) => leaders.push(Member { path, started }),
            None => {
                places.extend(group.map(|group| (group.to_vec(), (leaders.len(), pod))));
                let path = group.map_or(path.clone(), <[String]>::to_vec);
                leaders.push(Member { path, started });
            }
        }
    }
    let parts = parts(&Vec::from_iter(leaders.iter().map(|one| &one.path[..])));
    let named = leaders
        .into_iter()
        .zip(parts)
        .map(|(leader, part)| Started {
            name: name_of([name, part.as_deref(), leader.started.name.as_deref()]),
            ..leader.started
        });
    named.collect()
}

/// Of each path, the first step that the others do not all have, and that says something.
fn parts(paths: &[&[String]]) -> Vec<Option<String>> {
    let [first, _, ..] = paths else {
        return vec![None; paths.len()];
    };
    let shared_with_first =
        |path: &&[String]| path.iter().zip(*first).take_while(|(a, b)| a == b).count();
    let common = paths.iter().map(shared_with_first).min().unwrap_or(0);
    let has_prefill = paths
        .iter()
        .any(|path| path.get(common).is_some_and(|step| step == "prefill"));
    let part = |path: &&[String]| match path.get(common).map(String::as_str) {
        // KServe gives only the prefill part a key of its own.
        None | Some("template") if has_prefill => Some("decode".to_owned()),
        _ => path[common..]
            .iter()
            .find(|step| !PLAIN.split(' ').any(|plain| plain == *step))
            .cloned(),
    };
    paths.iter().map(part).collect()
}
