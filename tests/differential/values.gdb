# Prints the crashed thread's frames as `bt full` walks them: `@frame`, function, whether it is a tail
# call; then for each number or pointer in it `@value`, name, value (empty if it is optimised out).
python
def written(value):
    if value.type.code == gdb.TYPE_CODE_REF:
        return None
    kind = value.type.strip_typedefs().code
    if kind not in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM):
        return None
    if value.is_optimized_out:
        return ""
    if kind == gdb.TYPE_CODE_PTR:
        return hex(int(value))
    return int(value) if kind == gdb.TYPE_CODE_INT else str(value)

frame = gdb.newest_frame()
while frame is not None:
    if frame.find_sal().symtab is not None and frame.function() is not None:
        print("@frame", frame.name(), frame.type() == gdb.TAILCALL_FRAME, sep="\t")
        block = frame.block()
        while True:
            for symbol in (it for it in block if it.is_variable or it.is_argument):
                try:
                    text = written(symbol.value(frame))
                except gdb.error:
                    continue
                if text is not None:
                    print("@value", symbol.name, text, sep="\t")
            if block.function is not None:
                break
            block = block.superblock
    frame = frame.older()
end
