//! One self-contained page. Its script builds it from embedded JSON, and sets only text, never markup.

mod data;

use std::io::Write;

use anyhow::Result;

use super::buckets;
use super::document::Look;
use crate::triage::Triage;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("tree.js"), include_str!("page.js"));
/// For viewers that forbid scripts, as some CI servers do.
const WITHOUT_SCRIPTS: Look = Look { width: 110, colour: false, all: false };

pub fn write(triage: &Triage, out: &mut dyn Write) -> Result<()> {
    // `<` is all that can end a script element.
    let data = serde_json::to_string(&data::of(triage))?.replace('<', r"\u003c");
    let text = buckets::render(triage, WITHOUT_SCRIPTS);
    // The page is split before anything is put in, so no input can pose as a slot.
    for part in PAGE.split("@@") {
        out.write_all(
            match part {
                "style" => STYLE.into(),
                "script" => SCRIPT.into(),
                "data" => data.as_str().into(),
                "text" => html_escape::encode_text(&text),
                markup => markup.into(),
            }
            .as_bytes(),
        )?;
    }
    Ok(())
}
