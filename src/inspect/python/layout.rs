//! The offsets in CPython's structures, for each version.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

/// Keys are in bytes from the start of the structure that their first word names. One that only
/// some versions have also says how those versions work.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    pub minor: u8,
    /// In `_PyRuntime`.
    pub free_threaded: Option<u64>,
    pub runtime_interpreters: u64,
    pub runtime_gil: Option<u64>,
    pub interpreter_next: u64,
    pub interpreter_builtins: u64,
    pub interpreter_threads: u64,
    /// A pointer, where `runtime_gil` is the lock itself.
    pub interpreter_gil: Option<u64>,
    pub gil_holder: u64,
    pub gil_locked: u64,
    pub gil_condition: u64,
    pub gil_mutex: u64,
    pub thread_next: u64,
    pub thread_interpreter: u64,
    pub thread_ident: u64,
    pub thread_frame: Option<u64>,
    /// Each native call of the evaluator keeps a `cframe` among its variables.
    pub thread_cframe: Option<u64>,
    pub cframe_previous: Option<u64>,
    pub cframe_frame: Option<u64>,

    pub frame_previous: u64,
    pub frame_code: u64,
    /// A pointer into the code where that has `code_instructions`, and else an index.
    pub frame_instruction: u64,
    pub frame_slots: u64,
    pub frame_is_entry: Option<u64>,
    pub frame_owner: Option<u64>,
    /// From this owner up, a frame runs no code: it marks a native call of the evaluator.
    pub entry_owner: Option<u64>,
    pub blocks: Option<Blocks>,

    pub code_name: u64,
    pub code_file: u64,
    pub code_first_line: u64,
    pub code_stack_size: u64,
    pub code_lines: u64,
    pub code_variables: u64,
    pub code_instructions: Option<u64>,
    pub code_first_traceable: Option<u64>,
    pub code_handlers: Option<u64>,

    pub object_type: u64,
    pub object_size: u64,
    pub type_name: u64,
    pub type_flags: u64,
    pub bytes_data: u64,
    pub tuple_items: u64,
    pub str_length: u64,
    pub str_state: u64,
    pub str_kind_bit: u32,
    pub str_compact_bit: u32,
    pub str_ascii_bit: u32,
    pub str_ascii_data: u64,
    pub str_compact_data: u64,
    pub float_value: u64,
    pub int_tag: Option<u64>,
    pub int_digits: u64,
    pub dict_used: u64,
    pub set_used: u64,
    pub cell_value: u64,
    pub method_self: u64,
}

/// A frame's record of the `try` and `with` statements that it is in.
#[derive(Clone, Debug, Deserialize)]
pub struct Blocks {
    /// The pointer to its stack of values.
    pub stack: u64,
    pub count: u64,
    pub first_level: u64,
    pub bytes: u64,
}

#[derive(Deserialize)]
struct Tables {
    layout: Vec<Map<String, Value>>,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    toml::from_str(include_str!("layouts.toml")).expect("the built-in layouts are valid")
});

impl Layout {
    /// `described` reads the word at an offset in `_PyRuntime`, where later versions state offsets.
    pub fn of(minor: u8, described: impl Fn(u64) -> Option<u64>) -> Option<Layout> {
        let mut table = TABLES.layout.iter().find(|table| table["minor"] == minor)?.clone();
        if let Some(Value::Object(places)) = table.remove("described_at") {
            for (key, at) in places {
                table.insert(key, described(at.as_u64()?)?.into());
            }
        }
        serde_json::from_value(Value::Object(table)).ok()
    }
}
