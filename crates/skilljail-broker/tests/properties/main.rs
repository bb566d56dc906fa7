//! Seeded property tests of what the broker does with a skill's raw input.
#![cfg(target_os = "linux")]

mod decoding;
mod resolution;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rustix::io::Errno;
use skilljail_broker::syscall::Memory;

fn check_all(inputs: impl Strategy<Value = Vec<u8>>, check: impl Fn(&[u8])) {
    let seed = RngSeed::Fixed(1);
    let config =
        Config { cases: 5000, rng_seed: seed, failure_persistence: None, ..Config::default() };
    let test = |input: Vec<u8>| {
        check(&input);
        Ok(())
    };
    TestRunner::new(config).run(&inputs, test).unwrap();
}

#[test]
fn every_brokered_syscall_decodes_to_the_callers_own_arguments() {
    let inputs = vec(prop_oneof![9 => any::<u8>(), 1 => Just(0)], 19..60);
    check_all(inputs, decoding::check);
}

#[test]
fn a_path_has_the_kernels_limit_wherever_it_starts_in_a_page() {
    for start in [0, 1, 255, 4000] {
        let read = |length: usize| {
            let bytes = [vec![0; start], vec![b'a'; length], vec![0; 8192]].concat();
            let path = decoding::Pages::of(&bytes).read_path(decoding::BASE + start as u64);
            path.map(|path| path.as_os_str().len())
        };
        assert_eq!([read(4095), read(4096)], [Ok(4095), Err(Errno::NAMETOOLONG)]);
    }
}

#[test]
fn a_path_resolves_to_the_file_or_the_error_that_the_kernel_gives() {
    let top = tempfile::tempdir().unwrap();
    let start = resolution::build_tree(&top.path().canonicalize().unwrap());
    check_all(vec(0..130u8, 1..7), |input| resolution::check(&start, input));
}
