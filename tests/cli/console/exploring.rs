//! `explore` on a console, where watched values alone guide it.

use super::*;

#[test]
#[ignore = "needs cc"]
fn the_movies_reach_what_is_claimed_even_on_a_core_that_restores_badly() {
    for fault in ["none", "restore"] {
        let arcade = Arcade::new();
        arcade.write("play.movie", "3 end\n");
        let flags = format!("--symbols game.sym --option fault={fault}");
        arcade.record(0, "start", &flags);
        assert_has(&arcade.with_core(2, "explore start -o out").stderr, "watch some");
        let explored =
            arcade.with_core(0, "explore start -o out --steps 4000 --watch x --json").json();
        let mut values = std::collections::BTreeSet::new();
        for input in explored["inputs"].as_array().unwrap() {
            arcade.write("play.movie", arcade.read(input["file"].as_str().unwrap()));
            arcade.record(0, "found", &format!("{flags} --replace --watch x"));
            let changes = arcade.ask(0, "history found x --json");
            let changes: serde_json::Value = serde_json::from_str(&changes).unwrap();
            values.extend(changes.as_array().unwrap().iter().flat_map(|it| it["value"].as_u64()));
        }
        assert_eq!(explored["signals"][0]["values"], values.len(), "{fault}");
        assert!(values.len() > 50, "{fault}: {values:?}");
    }
}
