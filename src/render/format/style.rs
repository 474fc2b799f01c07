//! The choices that a terminal leaves open.

#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    pub colour: bool,
    pub details: bool,
}
