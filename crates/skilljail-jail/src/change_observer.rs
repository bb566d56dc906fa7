//! The supervisor's end of the channel on which the broker announces changes to the host's files.

use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use skilljail_broker::protocol::{Change, ChangeMessage};
use skilljail_sys::Channel;

const TICK_INTERVAL: Duration = Duration::from_millis(250);

/// Sees each change before the broker makes it. The paths come from the broker, and are untrusted.
pub trait ChangeObserver: Send {
    /// Whether [`Self::around`] would return soon. Until it is, the broker holds back only that change.
    fn is_ready_for(&mut self, _change: &Change) -> bool {
        true
    }
    /// `make` lets the broker make the change, and returns whether that succeeded.
    fn around(&mut self, change: &Change, make: &mut dyn FnMut() -> bool);
    /// Called four times a second after a change, for as long as it returns true.
    fn tick(&mut self) -> bool;
    /// Returns before the supervisor receives the command's exit.
    fn end_command(&mut self);
    /// No process in the jail is alive. This is the last call.
    fn end_jail(&mut self);
}

pub fn serve(broker: &Channel, observer: &mut dyn ChangeObserver) {
    let acknowledge = || _ = broker.send(&(), &[]);
    let receive = || match broker.receive() {
        Ok(Some((message, _))) => message,
        _ => ChangeMessage::EndJail,
    };
    // The message that ended the last change, and has yet to be handled.
    let (mut next, mut next_tick) = (None, None);
    loop {
        let is_tick_due = |deadline| match next {
            Some(_) => deadline <= Instant::now(),
            None => !is_readable_before(broker, deadline),
        };
        if next_tick.is_some_and(is_tick_due) {
            next_tick = observer.tick().then(|| Instant::now() + TICK_INTERVAL);
            continue;
        }
        match next.take().unwrap_or_else(receive) {
            ChangeMessage::IsReady(change) => _ = broker.send(&observer.is_ready_for(&change), &[]),
            ChangeMessage::Before(change) => {
                let mut make = || {
                    let end = next.get_or_insert_with(|| {
                        acknowledge();
                        broker.spin_for_message();
                        receive()
                    });
                    !matches!(end, ChangeMessage::Failed)
                };
                observer.around(&change, &mut make);
                // The broker must not be left waiting by an observer that never let it go on.
                make();
                next_tick.get_or_insert_with(|| Instant::now() + TICK_INTERVAL);
            }
            ChangeMessage::Failed | ChangeMessage::Close => acknowledge(),
            ChangeMessage::EndCommand => {
                observer.end_command();
                acknowledge();
            }
            ChangeMessage::EndJail => {
                observer.end_jail();
                return acknowledge();
            }
        }
    }
}

fn is_readable_before(channel: &Channel, deadline: Instant) -> bool {
    let left = deadline.checked_duration_since(Instant::now());
    let Some(Ok(timeout)) = left.map(Timespec::try_from) else { return false };
    poll(&mut [PollFd::new(channel, PollFlags::IN)], Some(&timeout)).is_ok_and(|ready| ready > 0)
}
