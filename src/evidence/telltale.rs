//! What a number tells of where it came from: a fault address, a register, an argument or a size.

use std::fmt;

use super::address::Address;

/// What the program took the number for.
#[derive(Clone, Copy, Debug)]
pub enum UsedAs {
    /// `alignment` is what the access needs, in bytes; 1 where that is not known.
    Pointer {
        alignment: u64,
        is_big_endian: bool,
    },
    Size,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Telltale {
    /// A null base, and the offset of a member or an element.
    Null {
        offset: i64,
    },
    /// Printable characters, in the order of memory.
    Text(String),
    Double(f64),
    /// A fill pattern, and who writes it.
    Poison(&'static str),
    /// A negative 32-bit number that was widened, and perhaps multiplied by an element's size.
    Negative(i64),
    /// One of MPICH's integer handles, and what it stands for.
    MpichHandle(&'static str),
    Misaligned {
        alignment: u64,
    },
}

/// Each is repeated to fill a word.
const POISONS: &[(u32, &str)] = &[
    (0x5a5a_5a5a, "jemalloc writes over freed memory"),
    (0xa5a5_a5a5, "jemalloc writes into new memory"),
    (0xbebe_bebe, "AddressSanitizer writes into new memory"),
    (0xcdcd_cdcd, "debug allocators write into new memory"),
    (0xdddd_dddd, "debug allocators write over freed memory"),
    (0xfdfd_fdfd, "debug allocators write around a block"),
    (0xcccc_cccc, "compilers write into unset variables"),
    (0xfefe_fefe, "GCC writes into unset variables"),
    (0xaaaa_aaaa, "Clang writes into unset variables"),
    (0xdead_beef, "marks memory as freed or unset"),
    (0xbaad_f00d, "marks memory as unset"),
    (0xfeee_feee, "marks memory as freed"),
];

/// From `mpi.h`: the upper half of a handle says what kind of object it is.
const MPICH_HANDLES: &[(u32, &str)] = &[
    (0x4400, "MPI_COMM_WORLD"),
    (0x8400, "communicator"),
    (0xc400, "communicator"),
    (0x4c00, "datatype"),
    (0x5800, "reduction operation"),
];

/// The low bits of an address are those that a member's offset may have changed.
const OFFSET_BITS: u32 = 16;
/// A negative count times an element of up to 512 bytes.
const MOST_NEGATIVE: i64 = -(1 << 40);
const PLAUSIBLE_DOUBLES: std::ops::Range<f64> = 1e-30..1e30;

impl Telltale {
    /// `None` for a number like any other.
    pub fn of(value: u64, used_as: UsedAs) -> Option<Telltale> {
        let signed = value.cast_signed();
        let negative =
            || (MOST_NEGATIVE..0).contains(&signed).then_some(Telltale::Negative(signed));
        match used_as {
            UsedAs::Size => negative().or_else(|| poison(value)).or_else(|| double(value)),
            UsedAs::Pointer { .. } if Address(value).is_near_null() => {
                Some(Telltale::Null { offset: signed })
            }
            UsedAs::Pointer { alignment, is_big_endian } => poison(value)
                .or_else(|| mpich_handle(value))
                .or_else(negative)
                .or_else(|| text(value, is_big_endian))
                .or_else(|| double(value))
                .or((!value.is_multiple_of(alignment.max(1)))
                    .then_some(Telltale::Misaligned { alignment })),
        }
    }

    /// As facts and rules name it.
    pub fn kind(&self) -> &'static str {
        match self {
            Telltale::Null { .. } => "null",
            Telltale::Text(_) => "text",
            Telltale::Double(_) => "double",
            Telltale::Poison(_) => "poison",
            Telltale::Negative(_) => "negative",
            Telltale::MpichHandle(_) => "mpich-handle",
            Telltale::Misaligned { .. } => "misaligned",
        }
    }
}

/// Reads after "is".
impl fmt::Display for Telltale {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Telltale::Null { offset: 0 } => write!(out, "null"),
            Telltale::Null { offset } => write!(out, "null plus an offset of {offset}"),
            Telltale::Text(text) => write!(out, "the text {text:?}"),
            Telltale::Double(number) => write!(out, "the floating-point number {number:?}"),
            Telltale::Poison(writer) => write!(out, "a poison pattern that {writer}"),
            Telltale::Negative(number) => write!(out, "the negative number {number}"),
            Telltale::MpichHandle(object) => write!(out, "MPICH's {object} handle"),
            Telltale::Misaligned { alignment } => write!(out, "not a multiple of {alignment}"),
        }
    }
}

fn poison(value: u64) -> Option<Telltale> {
    let fills = |pattern: u64| {
        let is_mixed = pattern >> 16 != pattern & 0xffff;
        let is_near = |start: u64| value.wrapping_sub(start) >> OFFSET_BITS == 0;
        is_near(pattern << 32 | pattern) || is_mixed && is_near(pattern)
    };
    POISONS.iter().find(|(pattern, _)| fills(u64::from(*pattern))).map(|it| Telltale::Poison(it.1))
}

fn mpich_handle(value: u64) -> Option<Telltale> {
    let handle = u32::try_from(value)
        .ok()
        .or_else(|| i32::try_from(value.cast_signed()).ok().map(i32::cast_unsigned))?;
    let known = MPICH_HANDLES.iter().find(|(kind, _)| *kind == handle >> OFFSET_BITS);
    known.map(|(_, object)| Telltale::MpichHandle(object))
}

/// Six printable bytes can be a sound address (`0x555555556b20`), so it takes seven.
fn text(value: u64, is_big_endian: bool) -> Option<Telltale> {
    let is_printable = |byte: &u8| byte.is_ascii_graphic() || b" \t\n".contains(byte);
    let [highest, middle @ .., _] = value.to_be_bytes();
    (middle.iter().all(is_printable) && (highest == 0 || is_printable(&highest))).then(|| {
        let bytes = if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
        Telltale::Text(bytes.into_iter().filter(is_printable).map(char::from).collect())
    })
}

fn double(value: u64) -> Option<Telltale> {
    let number = f64::from_bits(value);
    // Without the digits that an offset changes.
    let rounded = format!("{number:.6e}").parse().ok()?;
    PLAUSIBLE_DOUBLES.contains(&number.abs()).then_some(Telltale::Double(rounded))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pointer(value: u64, alignment: u64) -> Option<String> {
        let used_as = UsedAs::Pointer { alignment, is_big_endian: false };
        Telltale::of(value, used_as).map(|it| it.to_string())
    }

    #[test]
    fn each_kind_of_pointer_tells_its_story() {
        for (value, story) in [
            (0x18, "null plus an offset of 24"),
            (0x7461_642e_6873_656d, "the text \"mesh.dat\""),
            (2.5f64.to_bits() + 8, "the floating-point number 2.5"),
            (0x5a5a_5a5a_5a5a_5a72, "a poison pattern that jemalloc writes over freed memory"),
            (0xdead_beef, "a poison pattern that marks memory as freed or unset"),
            (0xffff_ffff_9000_0000, "the negative number -1879048192"),
            (0x4400_00e8, "MPICH's MPI_COMM_WORLD handle"),
            (0xffff_ffff_8400_0010, "MPICH's communicator handle"),
            (0x7f12_0000_1004, "not a multiple of 8"),
        ] {
            assert_eq!(pointer(value, 8).as_deref(), Some(story));
        }
    }

    #[test]
    fn sound_addresses_tell_nothing() {
        for value in [0x5555_5555_6b20, 0x7ffd_2a6c_1e40, 0xaaaa_aaaa_b010, 0x60_1040] {
            assert_eq!(pointer(value, 8), None, "{value:#x}");
        }
    }

    #[test]
    fn text_is_in_the_order_of_memory() {
        let used_as = UsedAs::Pointer { alignment: 1, is_big_endian: true };
        let told = Telltale::of(0x6d65_7368_2e64_6174, used_as);
        assert_eq!(told, Some(Telltale::Text("mesh.dat".into())));
    }

    #[test]
    fn a_size_just_below_two_to_the_64_is_negative() {
        assert_eq!(Telltale::of(u64::MAX - 7, UsedAs::Size), Some(Telltale::Negative(-8)));
        assert_eq!(Telltale::of(64 << 30, UsedAs::Size), None);
    }
}
