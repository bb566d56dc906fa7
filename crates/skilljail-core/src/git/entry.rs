//! One version of a path in a checkout.

/// The version of a path that a caller asks about.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    /// Any version: the question is whether the path was tracked at all.
    Anything,
    /// A regular file with this content.
    File(&'a [u8]),
    /// A symlink with this target.
    Link(&'a [u8]),
}
