# Prints one line for each frame of each thread: @, thread, pc, line, file, function.
python
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames, frame = [], gdb.newest_frame()
    while frame is not None:
        if frame.type() != gdb.TAILCALL_FRAME:
            frames.append(frame)
        # A tail call is rebuilt from debug information, and so is whatever is inlined in it.
        while frame.type() == gdb.TAILCALL_FRAME and frames and frames[-1].type() == gdb.INLINE_FRAME:
            frames.pop()
        frame = frame.older()
    for frame in frames:
        place = frame.find_sal()
        known = place.symtab is not None and frame.type() != gdb.SIGTRAMP_FRAME
        fields = [thread.ptid[1], hex(frame.pc())]
        fields += [place.line, place.symtab.filename, frame.name()] if known else ["", "", ""]
        print("@", *fields, sep="\t")
end
