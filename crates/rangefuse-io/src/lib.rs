//! Readers and writers for UWB recordings, device logs, tables and bags.
