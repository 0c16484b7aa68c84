//! A replayed case, or a range of them, in the formats that auditors and tools read.
