//! Seeks, checks, forks, bisects and explains recorded runs.
