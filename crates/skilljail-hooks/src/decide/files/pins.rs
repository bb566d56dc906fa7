//! [Pins](skilljail_core::pins) the paths that the client's file tools use, so that no jail can
//! redirect one with a symlink after the hook has checked it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use skilljail_core::path::CanonicalPath;
use skilljail_core::pins::Pin;

use crate::decide::context::HookContext;

/// Adds one component of a path's resolution to `pin`.
pub fn add_step(pin: &mut Pin, step: &Path, is_symlink: bool) {
    // Pins are stored as JSON, which needs UTF-8. The client cannot name any other path directly.
    let step = PathBuf::from(step.to_string_lossy().into_owned());
    pin.links.extend(is_symlink.then(|| step.clone()));
    pin.steps.push(step);
}

/// Keeps `path` pinned for the rest of the session. The client watches each file that it has
/// written and rereads it with no hook, whether or not a skill was in play when it wrote.
pub fn keep_for_session(context: &HookContext, path: &Path) -> Result<()> {
    let call = Some(&context.origin.call_id);
    Ok(context.session.update_pins(|pins| {
        let of_call = pins.extract_if(.., |pin| pin.call.as_ref() == call).last();
        let mut pin = of_call.unwrap_or_else(|| pin_on_host(path));
        pin.call = None;
        pins.retain(|other| *other != pin);
        pins.push(pin);
    })?)
}

/// A pin for a path that no jail's policy was applied to.
fn pin_on_host(path: &Path) -> Pin {
    let mut pin = Pin::default();
    let _ = CanonicalPath::walk(path, |step| {
        let target = step.path.read_link().ok();
        add_step(&mut pin, step.path, target.is_some());
        Ok(target)
    });
    pin
}

/// Removes the pins of the tool calls whose ids `has_ended` accepts.
pub fn release(context: &HookContext, has_ended: impl Fn(&str) -> bool) -> Result<()> {
    let is_over = |pin: &Pin| pin.call.as_deref().is_some_and(&has_ended);
    Ok(context.session.update_pins(|pins| pins.retain(|pin| !is_over(pin)))?)
}
