//! The built-in machines, as the MCP server starts and drives them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};
use tracedb_dos::{DosMachine, Root, Setup};
use tracedb_mcp::{Click, MachineKind, Program};
use tracedb_model::{Error, Machine, Recipe, Result, Symbols};
use tracedb_replayer::Manner;

/// Nearly two hours of machine time. Each request has a far smaller budget of its own.
const LIVE_DOS_STEPS: u64 = 20_000_000_000;

pub fn all() -> Vec<MachineKind> {
    let zmachine = MachineKind {
        name: tracedb_zmachine::NAME,
        about: "a Z-machine story (.z3, .z5, .z8, Blorb). Settings: seed (default 1), strict, \
            hide_styled, turn_limit.",
        about_lines: "each line is one command, such as \"take lamp\".",
        manner: Manner::default(),
        has_root: false,
        recipe: story_recipe,
        load: |recipe, _, _| tracedb::load_machine(recipe),
        screen_text: None,
        click: None,
    };
    let littleman = MachineKind {
        name: tracedb_littleman::MACHINE,
        about: "a littleman grid (.man). Settings: expected (integers as text, with / between \
            rounds), frames, limit (ticks, default 5000000).",
        about_lines: "integers, with / between rounds. Send all of them at once; with max_steps 0 \
            the machine takes them and stays.",
        manner: Manner {
            needs_whole_input: true,
            prepare: Some(one_value_a_line),
            ..Manner::default()
        },
        recipe: littleman_recipe,
        ..zmachine
    };
    let dos = MachineKind {
        name: tracedb_dos::NAME,
        about: "a 16-bit DOS program (.COM, .EXE); `root` is drive C, and is never written. A second \
            is 3,000,000 steps. Settings: arguments (the command tail), stdin (a file), directory, \
            environment, limit (steps, default a billion for `record`), date (\"1990-01-31\"), time \
            (\"12:00:00\"), speed (steps a second), processor (\"8086\", \"80186\"), psp, dgroup, \
            dosv. End the lines of a game with \"stop\", or it runs on to the limit.",
        about_lines: "each line is a directive, and time passes only during one. type \"look\\n\" | \
            tap KEY... (a, enter, esc, space, up, left, f1, ctrl+c) | hold KEY for 500ms | press KEY \
            | release KEY | move X Y | click [right] X Y | wait 2s (or ms, steps, ticks, frames) | \
            wait key (until the program looks for one) | wait mouse | wait text \"Score\" | wait still \
            (until the screen rests) | wait file NAME | wait address 01DD:0345 | wait until \
            u16[01DD:0200] > 5 | poke EXPRESSION VALUE | frame (marks the screen, for `diff`) | stop. \
            Begin with \"wait key\" or \"wait 2s\", so that the program has started.",
        manner: Manner {
            idle_line: Some(|steps| format!("wait {steps} steps")),
            failed_wait: Some(DosMachine::SCRIPT_FAILED),
            takes_hooks: true,
            prepare: Some(prepare_script),
            ..Manner::default()
        },
        has_root: true,
        recipe: dos_recipe,
        load: load_dos,
        screen_text: Some("screen"),
        click: Some(|Click { x, y, button }| format!("click {button} {x} {y}")),
    };
    vec![zmachine, littleman, dos]
}

/// The defaults with what was given in their place. `optional` are the names that they leave out.
fn settings<T>(defaults: &T, given: &Map<String, Json>, optional: &[&str]) -> Result<T>
where
    T: Serialize + DeserializeOwned,
{
    let mut all = json!(defaults);
    let known = all.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let known: Vec<String> = known.chain(optional.iter().copied()).map(str::to_owned).collect();
    let mut settings = serde_json::from_value(all.clone()).map_err(Error::invalid)?;
    // One at a time, so that an error names its setting.
    for (name, value) in given {
        if !known.contains(name) {
            return Err(Error::invalid(format!(
                "`{name}` is no setting: use {}",
                known.join(", ")
            )));
        }
        all[name] = value.clone();
        settings = serde_json::from_value(all.clone())
            .map_err(|cause| Error::invalid(format!("the setting `{name}`: {cause}")))?;
    }
    Ok(settings)
}

fn with_program(mut recipe: Recipe, program: &Program) -> Result<Recipe> {
    let name = program.path.file_name().unwrap_or_default().to_string_lossy();
    recipe.files.insert(Recipe::PROGRAM.to_owned(), program.folders.read(program.path)?.into());
    recipe.notes.insert(Recipe::FILE_NAME.to_owned(), name.into_owned());
    Ok(recipe)
}

fn story_recipe(program: &Program) -> Result<Recipe> {
    let settings = settings(&tracedb_zmachine::Settings::default(), program.settings, &[])?;
    with_program(Recipe::new(tracedb_zmachine::NAME, &settings), program)
}

fn littleman_recipe(program: &Program) -> Result<Recipe> {
    let defaults = tracedb_littleman::Settings::default();
    let settings = settings(&defaults, program.settings, &["expected", "frames"])?;
    with_program(Recipe::new(tracedb_littleman::MACHINE, &settings), program)
}

fn one_value_a_line(_: &mut Recipe, lines: Vec<Vec<u8>>, _: &Symbols) -> Result<Vec<Vec<u8>>> {
    let text = lines.join(&b'\n');
    Ok(tracedb_littleman::input_lines(&String::from_utf8_lossy(&text)).map(Vec::from).collect())
}

fn dos_recipe(program: &Program) -> Result<Recipe> {
    let (mut setup, mut given) =
        (Setup::open(program.path, program.root)?, program.settings.clone());
    if let Some(path) = given.remove("stdin") {
        let path: PathBuf = serde_json::from_value(path)
            .map_err(|cause| Error::invalid(format!("the setting `stdin`: {cause}")))?;
        setup.set_stdin(program.folders.read(&path)?);
    }
    if program.is_live {
        setup.settings.limit = LIVE_DOS_STEPS;
    }
    let usual = std::mem::take(&mut setup.settings.environment);
    setup.settings = settings(&setup.settings, &given, &["stdin"])?;
    let added = std::mem::replace(&mut setup.settings.environment, usual).into_iter();
    setup.settings.environment.extend(added.map(|(name, value)| (name.to_uppercase(), value)));
    Ok(setup.start()?.recipe())
}

fn load_dos(recipe: &Recipe, root: Option<&Path>, store: &Path) -> Result<Box<dyn Machine>> {
    let mut root = root.map(Root::new).transpose()?;
    root.iter_mut().for_each(|root| root.hide(store));
    tracedb_dos::load_in(recipe, root)
}

fn prepare_script(
    recipe: &mut Recipe,
    lines: Vec<Vec<u8>>,
    symbols: &Symbols,
) -> Result<Vec<Vec<u8>>> {
    let mut setup = Setup::from_bytes("", Arc::clone(recipe.file(Recipe::PROGRAM)?))?;
    setup.settings = tracedb_dos::with_hooks(recipe, symbols)?.settings()?;
    let script = String::from_utf8_lossy(&lines.join(&b'\n')).into_owned();
    let lines = setup.add_script(&script, symbols)?;
    recipe.settings = Recipe::new(&recipe.machine, &setup.settings).settings;
    Ok(lines.into_iter().map(|(_, line)| line.into()).collect())
}
