//! Reads symbol listings (`nm`, `readelf`, `objdump`, `LD_DEBUG`), and finds a symbol that two
//! modules define.

mod duplicates;
mod listing;
mod tables;

use super::flat::Flat;
use super::format::{Format, Reach, Row};
use super::found::Found;

pub const FORMAT: Format = Format {
    literals: &[
        "$ nm ",
        "# nm ",
        "% nm ",
        "nm -d ",
        "nm -c ",
        "nm -a ",
        "nm -g",
        "nm --",
        "nm /",
        "nm ./",
        "nm $",
        "nm lib",
        "readelf -",
        "objdump -",
        "binding file ",
        ".so:0000",
    ],
    opens: listing::is_entry,
    reach: Reach::Log,
    read,
};

fn read(rows: &[&Row], found: &mut Found) {
    let flat = Flat::new(rows, '\n');
    found.facts.extend(duplicates::find(&listing::read(&flat)));
}
