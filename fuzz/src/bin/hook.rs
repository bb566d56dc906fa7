//! The JSON that the client sends to a hook.
#![no_main]

use serde_json::Value;
use skilljail_fuzz::{MACHINE, assert_printable};
use skilljail_hooks::claude_code::Payload;
use skilljail_store::Store;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let input = match Payload::read(bytes) {
        Ok(input) => input,
        Err(error) => return assert_printable(format!("{error:#}")),
    };
    // A field that is not used may hold what `Value` refuses, such as a number out of range.
    if let Ok(sent) = serde_json::from_slice::<Value>(bytes) {
        assert!(sent.is_object());
        let text = |key| sent[key].as_str().unwrap_or_default();
        assert_eq!(input.hook_event_name, text("hook_event_name"));
        assert_eq!(input.tool_name, text("tool_name"));
        assert_eq!(input.tool_input, sent["tool_input"]);
    }
    match (Store { machine: &MACHINE }).session(&input.session_id) {
        Ok(session) => {
            assert!(std::path::Path::new(&session.id).file_name() == Some(session.id.as_ref()))
        }
        Err(error) => assert_printable(error),
    }
});
