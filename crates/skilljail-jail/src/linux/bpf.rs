//! The few classic BPF instructions that the seccomp filter is written in.
//!
//! The crates that build filters can neither notify a listener nor keep out the x32 numbering of
//! the same calls.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W,
    c_long, sock_filter,
};

pub type Code = Vec<sock_filter>;
/// Calls, each with the code that answers it.
pub type Rules = Vec<(c_long, Code)>;

/// So many calls are tested one by one.
const LEAF: usize = 12;

pub const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
pub const BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;

/// With 0, the call succeeds and does nothing.
pub const fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// Answers `yes` if the argument has any of `bits`, and otherwise `no`.
pub fn by_bits(index: u32, bits: i32, yes: u32, no: u32) -> Code {
    [argument(index), when(BPF_JSET, bits as u32, answer(yes)), answer(no)].concat()
}

/// Answers `yes` if the argument is `value`, and otherwise `no`.
pub fn by_value(index: u32, value: i32, yes: u32, no: u32) -> Code {
    [argument(index), when(BPF_JEQ, value as u32, answer(yes)), answer(no)].concat()
}

pub fn on(call: c_long, body: Code) -> Rules {
    vec![(call, body)]
}

pub fn on_each(calls: &[c_long], action: u32) -> Rules {
    calls.iter().map(|call| (*call, answer(action))).collect()
}

/// Runs the first rule for the call whose number is loaded, and allows a call that has none.
///
/// The kernel tries every number on a new filter, and takes far longer over a list than a tree.
pub fn dispatch(mut rules: Rules) -> Code {
    rules.sort_by_key(|(call, _)| *call);
    rules.dedup_by_key(|(call, _)| *call);
    search(&rules)
}

fn search(rules: &[(c_long, Code)]) -> Code {
    if rules.len() > LEAF {
        let (low, high) = rules.split_at(rules.len() / 2);
        return [unless(BPF_JGE, high[0].0 as u32, search(low)), search(high)].concat();
    }
    let mut code = Code::new();
    for run in rules.chunk_by(|(_, a), (_, b)| a == b) {
        let calls: Vec<_> = run.iter().map(|(call, _)| *call).collect();
        code.extend(when_any(&calls, &run[0].1));
    }
    code.extend(answer(ALLOW));
    code
}

fn instruction(code: u32, k: u32, jt: usize, jf: usize) -> sock_filter {
    let jump =
        |distance| u8::try_from(distance).expect("no block of the filter has 256 instructions");
    sock_filter { code: code as u16, jt: jump(jt), jf: jump(jf), k }
}

pub fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

/// The low half of an argument, which is all that the kernel reads of the ones tested here.
pub fn argument(index: u32) -> Code {
    vec![load(16 + 8 * index)]
}

pub fn mask(bits: u32) -> Code {
    vec![instruction(BPF_ALU | BPF_AND | BPF_K, bits, 0, 0)]
}

pub fn answer(action: u32) -> Code {
    vec![instruction(BPF_RET | BPF_K, action, 0, 0)]
}

/// `body` must end in an answer, since it may load another value.
pub fn when(test: u32, value: u32, body: Code) -> Code {
    [vec![instruction(BPF_JMP | test | BPF_K, value, 0, body.len())], body].concat()
}

pub fn unless(test: u32, value: u32, body: Code) -> Code {
    [vec![instruction(BPF_JMP | test | BPF_K, value, body.len(), 0)], body].concat()
}

pub fn any_of(values: &[c_long], action: u32) -> Code {
    when_any(values, &answer(action))
}

fn when_any(values: &[c_long], body: &[sock_filter]) -> Code {
    let last = values.len() - 1;
    let test = |(index, value): (usize, &c_long)| {
        instruction(
            BPF_JMP | BPF_JEQ | BPF_K,
            *value as u32,
            last - index,
            if index == last { body.len() } else { 0 },
        )
    };
    values.iter().enumerate().map(test).chain(body.iter().copied()).collect()
}
