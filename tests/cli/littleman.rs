//! littleman
