//! Deprecated names that released versions made public. No other code in this workspace uses them.

use std::process::ExitCode;

use anyhow::Result;

use crate::decide::decide_with;
use crate::{Decision, HookContext, claude_code, decide};

#[deprecated(note = "use `HookContext`")]
pub type Call<'a> = HookContext<'a>;

#[deprecated(note = "use `claude_code::Payload`")]
pub type Input = claude_code::Payload;

#[deprecated(note = "use `Decision`")]
pub type Reply = Decision;

#[deprecated(note = "use `claude_code::main`")]
pub fn run(hook: fn(&HookContext) -> Result<Decision>) -> ExitCode {
    claude_code::run(|context| decide_with(context, hook))
}

macro_rules! aliases_of_decide {
    ($($name:ident),*) => {$(
        #[deprecated(note = "use `decide`, which handles every event")]
        pub fn $name(context: &HookContext) -> Result<Decision> {
            decide(context)
        }
    )*};
}

aliases_of_decide!(session_start, pre_skill, pre_bash, pre_fs, post_tool, stop);
