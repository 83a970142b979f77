//! Walks a stack, whatever holds its memory.
