//! The report for a terminal: the verdict on the first screen, then the stacks.

mod page;
mod stacks;
mod tree;
mod verdict;

pub use page::Page;

use super::document::Look;
use crate::evidence::Report;

pub fn render(report: &Report, look: Look) -> String {
    let mut page = Page::new(look);
    verdict::write(&mut page, report);
    tree::write(&mut page, report);
    stacks::write(&mut page, report);
    page.finish()
}
