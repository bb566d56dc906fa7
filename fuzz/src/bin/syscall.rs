//! A brokered syscall's registers, and the memory that they point into.
#![no_main]

#[path = "../../../crates/skilljail-broker/tests/properties/decoding.rs"]
mod decoding;

libfuzzer_sys::fuzz_target!(|input: &[u8]| decoding::check(input));
