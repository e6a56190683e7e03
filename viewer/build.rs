//! `include_dir!` tells Cargo nothing of a file that is added to the page.

fn main() {
    println!("cargo::rerun-if-changed=page");
}
