//! The few classic BPF instructions that the seccomp filter is written in.
//!
//! The crates that build filters can neither notify a listener nor keep out the x32 numbering of
//! the same calls.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long,
    sock_filter,
};

pub type Code = Vec<sock_filter>;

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

pub fn on(call: c_long, body: Code) -> Code {
    when(BPF_JEQ, call as u32, body)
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
    let last = values.len() - 1;
    let test = |(index, value): (usize, &c_long)| {
        instruction(
            BPF_JMP | BPF_JEQ | BPF_K,
            *value as u32,
            last - index,
            usize::from(index == last),
        )
    };
    values.iter().enumerate().map(test).chain(answer(action)).collect()
}
