//! Both sides: the messages.

pub mod message;
pub mod refusal;
