//! The first screen: what failed first, on what evidence, what to do, and what followed.

use anstyle::Style;

use super::page::{Page, counted, shortened};
use crate::evidence::{Citation, Diagnosis, FactName, Origin, Report, Role, ranks};
use crate::words::file_name;

const MOST_LISTED: usize = 6;
const LONGEST_QUOTE: usize = 220;

pub fn write(page: &mut Page, report: &Report) {
    let with_role =
        |role: Role| report.diagnoses.iter().filter(move |diagnosis| diagnosis.role == role);
    let mut causes = with_role(Role::Cause);
    match causes.next() {
        Some(root) => in_full(page, root, Page::BAD),
        None => no_failure(page, report),
    }
    let shown = if page.look.all { usize::MAX } else { 2 };
    causes.by_ref().take(shown).for_each(|other| in_full(page, other, Page::BAD));
    list(page, "Also found", causes.collect());
    list(page, "Followed from it", with_role(Role::Consequence).collect());
    if page.look.all {
        with_role(Role::Note).for_each(|note| in_full(page, note, Page::STRONG));
    } else {
        list(page, "Notes", with_role(Role::Note).collect());
    }
}

fn in_full(page: &mut Page, diagnosis: &Diagnosis, style: Style) {
    let tag = format!(
        "{} · {}",
        diagnosis.confidence.name(),
        diagnosis.cause.as_deref().unwrap_or("note")
    );
    page.headline(&diagnosis.title, &tag, style);
    page.blank();
    page.paragraph(&whereabouts(diagnosis), Style::new());
    page.paragraph(&diagnosis.explanation, Style::new());
    if let Some((line, text)) =
        diagnosis.blame.as_ref().and_then(|blame| blame.line.zip(blame.source_line.as_ref()))
    {
        page.blank();
        page.line(&format!("{line:>5} | {}", text.trim()), Page::STRONG);
    }
    if !diagnosis.evidence.is_empty() {
        page.heading("Evidence");
        let longest = if page.look.all { usize::MAX } else { LONGEST_QUOTE };
        page.table(
            diagnosis
                .evidence
                .iter()
                .map(|cited| vec![reference(cited), shortened(&cited.text, longest)])
                .collect(),
        );
    }
    if !diagnosis.advice.is_empty() {
        page.heading("What to do");
        diagnosis
            .advice
            .iter()
            .zip(1..)
            .for_each(|(step, number)| page.item(&format!("{number}."), step));
    }
}

/// `SIGBUS at pmix_native.c:1131 (mca_pmix_native.so), in ranks 0-1 on tyr.`
pub fn whereabouts(diagnosis: &Diagnosis) -> String {
    let place = diagnosis.blame.as_ref().and_then(|blame| {
        let line = blame.file.as_deref().map(|file| {
            blame.line.map_or(file_name(file).into(), |line| format!("{}:{line}", file_name(file)))
        });
        let module = blame.module.as_deref().map(file_name);
        match (line, module, blame.offset) {
            (Some(line), Some(module), _) => Some(format!("at {line} ({module})")),
            (Some(line), None, _) => Some(format!("at {line}")),
            (None, Some(module), Some(offset)) => Some(format!("at {module}+{offset}")),
            (None, module, _) => module.map(|module| format!("in {module}")),
        }
    });
    let who = match ranks::format(diagnosis.ranks.iter().copied()) {
        ranges if ranges.is_empty() => None,
        ranges
            if diagnosis.signal.is_none() && diagnosis.title.contains(&ranks::phrase(&ranges)) =>
        {
            None
        }
        ranges if ranges.len() > ranks::LONGEST_RANGES => {
            Some(format!("in {} ranks", diagnosis.ranks.len()))
        }
        ranges => Some(format!("in {}", ranks::phrase(&ranges))),
    };
    let hosts = match diagnosis.hosts.as_slice() {
        [] => None,
        few @ ([_] | [_, _] | [_, _, _]) => {
            Some(format!("on {}", Vec::from_iter(few.iter().map(ToString::to_string)).join(", ")))
        }
        [first, others @ ..] => Some(format!("on {first} and {} other hosts", others.len())),
    };
    let parts: Vec<String> =
        [diagnosis.signal.as_ref().map(ToString::to_string), place, who, hosts]
            .into_iter()
            .flatten()
            .collect();
    match parts.join(" ").split_at_checked(1) {
        Some((initial, rest)) => format!("{}{rest}.", initial.to_ascii_uppercase()),
        None => String::new(),
    }
}

fn no_failure(page: &mut Page, report: &Report) {
    let evidence = &report.evidence;
    page.headline("No failure found", "", Page::GOOD);
    page.blank();
    let lines = evidence.logs.iter().map(|log| log.length).fold(0, u64::saturating_add);
    let stacks = evidence.processes.iter().filter(|process| !process.threads.is_empty());
    let read = [
        (!evidence.logs.is_empty()).then(|| {
            format!("{} of {}", counted(lines, "line"), counted(evidence.logs.len(), "log"))
        }),
        Some(stacks.clone().count())
            .filter(|count| *count > 0)
            .map(|count| format!("the stacks of {}", counted(count, "process"))),
    ];
    let read: Vec<String> = read.into_iter().flatten().collect();
    if read.is_empty() {
        let libraries =
            evidence.facts.iter().filter(|fact| fact.name == FactName::LoadedLibrary).count();
        let among = if libraries > 0 {
            format!(" in the program or its {}", counted(libraries, "loaded module"))
        } else {
            String::new()
        };
        return page.paragraph(&format!("No rule finds a fault{among}."), Style::new());
    }
    page.paragraph(
        &format!("No rule finds a crash, a hang or a kill in {}.", read.join(" and ")),
        Style::new(),
    );
    let hint = match stacks.map(|process| (process.origin, process.samples.is_empty())).next() {
        Some((Origin::Live, true)) => {
            "One sample cannot tell stuck from slow; --samples 3 shows what moves."
        }
        Some((Origin::Text, _)) => {
            "If the program crashed, include the debugger's line that names the signal."
        }
        Some(_) => "",
        None => {
            "If the job did fail, give its other output file and its accounting record (sacct, qstat -xf) too. If it hangs, run `hpcdiag snapshot` while it does."
        }
    };
    page.paragraph(hint, Page::FAINT);
}

fn list(page: &mut Page, heading: &str, diagnoses: Vec<&Diagnosis>) {
    if diagnoses.is_empty() {
        return;
    }
    page.heading(heading);
    let shown = if page.look.all { usize::MAX } else { MOST_LISTED };
    let row = |diagnosis: &&Diagnosis| {
        vec![diagnosis.evidence.first().map(reference).unwrap_or_default(), diagnosis.title.clone()]
    };
    page.table(diagnoses.iter().take(shown).map(row).collect());
    if let Some(more) = diagnoses.len().checked_sub(shown).filter(|more| *more > 0) {
        page.paragraph(&format!("and {more} more (--all)"), Page::FAINT);
    }
}

pub fn reference(cited: &Citation) -> String {
    cited.line.map_or_else(|| cited.source.clone(), |line| format!("{}:{line}", cited.source))
}
