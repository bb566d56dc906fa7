//! Lists that a skill can add to, kept from growing without end.

const MAX_ITEMS: usize = 500;

/// Appends `item` unless the list has it. The oldest items are dropped from a full list.
pub fn push_unique<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.drain(..items.len().saturating_sub(MAX_ITEMS));
        items.push(item);
    }
}
