/* Prints one table of src/inspect/python/layouts.toml, from the headers of a 64-bit CPython:
 *
 *     cc -I PREFIX/include/python3.12 scripts/python-layout.c -o layout && ./layout
 */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#define V PY_MINOR_VERSION
#include <internal/pycore_pystate.h>
#if V >= 9
#include <internal/pycore_interp.h>
#endif
#if V >= 11
#include <internal/pycore_frame.h>
#endif
#if V >= 14
#include <internal/pycore_interpframe.h>
#endif

#define NUMBER(key, value) printf("%s = %zu\n", #key, (size_t)(value))
#define AT(key, type, member) NUMBER(key, offsetof(type, member))
/* From 3.13 the large structures change between patch releases, and the interpreter says how. */
#if V >= 13
#define MOVING(key, type, member, described) \
    AT(described_at.key, _PyRuntimeState, debug_offsets.described)
#else
#define MOVING(key, type, member, described) AT(key, type, member)
#endif
/* The place of a bit field, counted from the first one. */
#define BIT(key, member)                      \
    do {                                      \
        PyASCIIObject text = {0};             \
        unsigned word;                        \
        text.state.member = 1;                \
        memcpy(&word, &text.state, 4);        \
        NUMBER(key, __builtin_ctz(word));     \
    } while (0)

static void threads(void) {
#if V >= 13
    AT(free_threaded, _PyRuntimeState, debug_offsets.free_threaded);
#endif
    MOVING(runtime_interpreters, _PyRuntimeState, interpreters.head, runtime_state.interpreters_head);
    MOVING(interpreter_next, PyInterpreterState, next, interpreter_state.next);
    MOVING(interpreter_builtins, PyInterpreterState, builtins, interpreter_state.builtins);
#if V >= 11
    MOVING(interpreter_threads, PyInterpreterState, threads.head, interpreter_state.threads_head);
#else
    AT(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if V >= 12
    MOVING(interpreter_gil, PyInterpreterState, ceval.gil, interpreter_state.ceval_gil);
#else
    AT(runtime_gil, _PyRuntimeState, ceval.gil);
#endif
    AT(gil_holder, struct _gil_runtime_state, last_holder);
    AT(gil_locked, struct _gil_runtime_state, locked);
    AT(gil_condition, struct _gil_runtime_state, cond);
    AT(gil_mutex, struct _gil_runtime_state, mutex);
    MOVING(thread_next, PyThreadState, next, thread_state.next);
    MOVING(thread_interpreter, PyThreadState, interp, thread_state.interp);
    MOVING(thread_ident, PyThreadState, thread_id, thread_state.thread_id);
#if V >= 13
    MOVING(thread_frame, PyThreadState, current_frame, thread_state.current_frame);
#elif V <= 10
    AT(thread_frame, PyThreadState, frame);
#endif
#if V >= 10 && V <= 12
    AT(thread_cframe, PyThreadState, cframe);
#endif
#if V == 10
    AT(cframe_previous, CFrame, previous);
#elif V == 11
    AT(cframe_previous, _PyCFrame, previous);
#endif
#if V == 11 || V == 12
    AT(cframe_frame, _PyCFrame, current_frame);
#endif
}

static void frames(void) {
#if V <= 10
    AT(frame_previous, PyFrameObject, f_back);
    AT(frame_code, PyFrameObject, f_code);
    AT(frame_instruction, PyFrameObject, f_lasti);
    AT(frame_slots, PyFrameObject, f_localsplus);
    AT(blocks.stack, PyFrameObject, f_valuestack);
    AT(blocks.count, PyFrameObject, f_iblock);
    AT(blocks.first_level, PyFrameObject, f_blockstack[0].b_level);
    NUMBER(blocks.bytes, sizeof(PyTryBlock));
#else
    AT(frame_previous, _PyInterpreterFrame, previous);
    AT(frame_slots, _PyInterpreterFrame, localsplus);
#if V <= 12
    AT(frame_code, _PyInterpreterFrame, f_code);
    AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
    AT(frame_code, _PyInterpreterFrame, f_executable);
    AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if V == 11
    AT(frame_is_entry, _PyInterpreterFrame, is_entry);
#elif V <= 13
    NUMBER(entry_owner, FRAME_OWNED_BY_CSTACK);
#else
    NUMBER(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#endif
    AT(frame_owner, _PyInterpreterFrame, owner);
#endif
}

static void code(void) {
    AT(code_name, PyCodeObject, co_name);
    AT(code_file, PyCodeObject, co_filename);
    AT(code_first_line, PyCodeObject, co_firstlineno);
    AT(code_stack_size, PyCodeObject, co_stacksize);
#if V <= 9
    AT(code_lines, PyCodeObject, co_lnotab);
#else
    AT(code_lines, PyCodeObject, co_linetable);
#endif
#if V <= 10
    AT(code_variables, PyCodeObject, co_varnames);
#else
    AT(code_variables, PyCodeObject, co_localsplusnames);
    AT(code_instructions, PyCodeObject, co_code_adaptive);
    AT(code_first_traceable, PyCodeObject, _co_firsttraceable);
    AT(code_handlers, PyCodeObject, co_exceptiontable);
#endif
}

static void objects(void) {
    AT(object_type, PyObject, ob_type);
    AT(object_size, PyVarObject, ob_size);
    AT(type_name, PyTypeObject, tp_name);
    AT(type_flags, PyTypeObject, tp_flags);
    AT(bytes_data, PyBytesObject, ob_sval);
    AT(tuple_items, PyTupleObject, ob_item);
    AT(str_length, PyASCIIObject, length);
    AT(str_state, PyASCIIObject, state);
    BIT(str_kind_bit, kind);
    BIT(str_compact_bit, compact);
    BIT(str_ascii_bit, ascii);
    NUMBER(str_ascii_data, sizeof(PyASCIIObject));
    NUMBER(str_compact_data, sizeof(PyCompactUnicodeObject));
    AT(float_value, PyFloatObject, ob_fval);
#if V <= 11
    AT(int_digits, PyLongObject, ob_digit);
#else
    AT(int_tag, PyLongObject, long_value.lv_tag);
    AT(int_digits, PyLongObject, long_value.ob_digit);
#endif
    AT(dict_used, PyDictObject, ma_used);
    AT(set_used, PySetObject, used);
    AT(cell_value, PyCellObject, ob_ref);
    AT(method_self, PyCFunctionObject, m_self);
}

int main(void) {
    printf("[[layout]]\n");
    NUMBER(minor, V);
    threads();
    frames();
    code();
    objects();
    return 0;
}
