use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, sock_filter};
use skilljail_core::backend::Backend;

use super::*;

/// The answer to a call whose arguments are all `argument`, and the number of steps to it.
fn run(code: &[sock_filter], call: u32, argument: u32) -> (u32, usize) {
    let (mut next, mut value, mut steps) = (0, call, 0);
    loop {
        let sock_filter { code, jt, jf, k } = code[next];
        (next, steps) = (next + 1, steps + 1);
        let mut jump = |holds| next += usize::from(if holds { jt } else { jf });
        match u32::from(code) {
            BPF_RET => return (k, steps),
            code if code == BPF_LD | BPF_ABS => {
                value = *[call, ARCHITECTURE].get(k as usize / 4).unwrap_or(&argument)
            }
            code if code == BPF_ALU | BPF_AND => value &= k,
            code if code == BPF_JMP | BPF_JEQ => jump(value == k),
            code if code == BPF_JMP | BPF_JGE => jump(value >= k),
            code if code == BPF_JMP | BPF_JGT => jump(value > k),
            code if code == BPF_JMP | BPF_JSET => jump(value & k != 0),
            other => panic!("unknown instruction {other:#x}"),
        }
    }
}

#[test]
fn every_call_soon_gets_the_answer_of_its_first_rule_behind_any_walls() {
    let backends = [Backend::Native, Backend::Landlock, Backend::Gvisor];
    for (backend, variant) in backends.into_iter().flat_map(|it| (0..8).map(move |n| (it, n))) {
        let [broker, has_landlock, project] = [1, 2, 4].map(|bit| variant & bit != 0);
        let walls =
            Walls { backend, broker, landlock: 6 * u32::from(has_landlock), launcher: None };
        let programs = Programs { project, ..Programs::default() };
        let (code, rules) = (program(&walls, &programs), rules(&walls, &programs));
        for call in (0..=NEWEST_KNOWN + 1).chain([0x4000_0000, u32::MAX]) {
            let first = rules.iter().find(|(it, _)| *it == c_long::from(call));
            let otherwise = if call > NEWEST_KNOWN { fail(libc::ENOSYS) } else { ALLOW };
            for argument in [0, 1, 2, 17, u32::MAX] {
                let wanted = first.map_or(otherwise, |(_, body)| run(body, call, argument).0);
                let (answer, steps) = run(&code, call, argument);
                assert_eq!(answer, wanted, "{walls:?}: {call}({argument})");
                assert!(steps < 40, "{walls:?}: {call} takes {steps} steps");
            }
        }
    }
}
