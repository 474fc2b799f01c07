//! What a fence costs.
