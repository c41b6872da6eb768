//! The table that ends the check of an imported flow: what runs, what differs, and where data is dropped.

use weir_engine::check::Member;
use weir_flow::{Finding, Kind, Severity};

const WIDEST_NAME: usize = 40;

type Concern = fn(&Finding) -> bool;

const CANNOT_RUN: Concern = |finding| finding.severity == Severity::Error;
const DROPS_DATA: Concern = |finding| finding.kind == Kind::DataLoss && !CANNOT_RUN(finding);
const DIFFERS: Concern = |finding| finding.kind != Kind::DataLoss && !CANNOT_RUN(finding);

/// The lines of the table, each member with the lines of its findings. There are none without members.
pub fn report(members: &[Member], findings: &[Finding]) -> Vec<String> {
    let mut owned = vec![Vec::new(); members.len()];
    for finding in findings {
        // Of namesakes, it is the last that starts before the finding, or all of them in a file of one line.
        let namesakes = members.iter().zip(&mut owned).filter(|(it, _)| Some(&it.name) == finding.component.as_ref());
        let mut namesakes: Vec<_> =
            namesakes.map(|(it, owned)| (Some(it.line).filter(|it| Some(*it) <= finding.line), owned)).collect();
        let start = namesakes.iter().map(|(line, _)| *line).max().flatten();
        namesakes.iter_mut().filter(|(line, _)| *line == start).for_each(|(_, owned)| owned.push(finding));
    }
    let mut is_stopped: Vec<_> = owned.iter().map(|findings| findings.iter().any(|it| CANNOT_RUN(it))).collect();
    let stopped_service =
        |member: &Member, is_stopped: &[bool]| member.services.iter().copied().find(|&it| is_stopped[it]);
    while let Some(user) =
        (0..members.len()).find(|&it| !is_stopped[it] && stopped_service(&members[it], &is_stopped).is_some())
    {
        is_stopped[user] = true;
    }
    let width = |text: fn(&Member) -> &str| members.iter().map(|it| text(it).chars().count()).max().unwrap_or(0);
    let (names, types) = (width(|it| &it.name).min(WIDEST_NAME), width(|it| &it.type_name).min(WIDEST_NAME));
    let rows = members.iter().zip(&owned).map(|(member, findings)| {
        let lacks = stopped_service(member, &is_stopped).map(|service| &members[service]);
        format!("  {:names$}  {:types$}  {}", member.name, member.type_name, verdict(member, findings, lacks))
    });
    let mut lines: Vec<_> = rows.collect();
    if !lines.is_empty() {
        lines.insert(0, "In weir:".to_owned());
    }
    lines
}

fn verdict(member: &Member, findings: &[&Finding], lacks: Option<&Member>) -> String {
    if member.is_idle {
        return "not in use".to_owned();
    }
    let remark = |words: &str, concern: Concern| {
        let concerned: Vec<_> = findings.iter().filter(|finding| concern(finding)).collect();
        let mut lines: Vec<_> = concerned.iter().filter_map(|it| Some(it.line?.to_string())).collect();
        lines.dedup();
        let place = match lines.len() {
            0 => String::new(),
            count => format!(" ({} {})", if count == 1 { "line" } else { "lines" }, lines.join(", ")),
        };
        (!concerned.is_empty()).then(|| format!("{words}{place}"))
    };
    let state = remark("cannot run", CANNOT_RUN)
        .or_else(|| Some(lacks.map_or("runs".to_owned(), |it| format!("cannot run without {}", it.name))));
    let remarks = [state, remark("differs", DIFFERS), remark("drops data", DROPS_DATA)];
    remarks.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
