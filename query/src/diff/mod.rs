//! Compares two stored runs.
