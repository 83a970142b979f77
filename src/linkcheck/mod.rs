//! Resolves libraries and symbols as the loader would, without running anything.
