//! The rows of each SQL table, but for those of `activity`.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use tracedb_model::{Error, Result, SignalId, Step, Turn, Value, kinds};
use tracedb_store::{Column, Run, RunInfo};

use super::vtab::Role::{Alias, Argument, Label, Name, Number, Plain};
use super::vtab::{Cell, Conditions, Rows, Table};
use super::{Shared, lock};
use crate::diff::{Difference, Options, Rules, for_each_difference};
use crate::values::unknown_signal;
use crate::{Subject, event_data, events_in_order};

/// Rows that a table function may be ahead of its reader.
const STREAM_ROWS: usize = 1024;

#[rustfmt::skip]
pub static TABLES: [Table; 8] = [
    Table { name: "runs", scan: runs, columns: &[
        ("name", Name), ("machine", Plain), ("status", Plain), ("steps", Plain), ("turns", Plain),
        ("digest", Label), ("depth", Plain), ("outcome", Plain), ("message", Plain), ("tags", Plain),
        ("run", Alias),
    ] },
    Table { name: "signals", scan: signals, columns: &[
        ("run", Name), ("signal", Label), ("type", Plain), ("symbol", Plain), ("note", Plain),
        ("changes", Plain), ("last", Plain), ("name", Alias),
    ] },
    Table { name: "changes", scan: changes, columns: &[
        ("run", Name), ("signal", Name), ("step", Number), ("value", Plain),
    ] },
    Table { name: "events", scan: events, columns: &[
        ("run", Name), ("step", Number), ("turn", Number), ("kind", Name), ("data", Plain),
    ] },
    Table { name: "turns", scan: turns, columns: &[
        ("run", Name), ("turn", Number), ("step", Number), ("input", Plain), ("output", Plain),
    ] },
    Table { name: "ticks", scan: ticks, columns: &[
        ("run", Name), ("tick", Number), ("step", Number), ("keys", Plain),
    ] },
    Table { name: "history", scan: history, columns: &[
        ("step", Number), ("turn", Plain), ("value", Plain), ("run", Argument), ("signal", Argument),
    ] },
    Table { name: "diff", scan: diff, columns: &[
        ("left_step", Plain), ("right_step", Plain), ("turn", Plain), ("what", Plain), ("left", Plain),
        ("right", Plain), ("left_run", Argument), ("right_run", Argument), ("rules", Argument),
    ] },
];

fn optional(value: Option<impl Into<Value>>) -> Cell {
    Cell::Value(value.map(Into::into).unwrap_or_default())
}

/// The rows of each item, one after the other.
fn flatten<T: 'static>(
    items: impl Iterator<Item = T> + 'static,
    mut rows: impl FnMut(T) -> Result<Rows> + 'static,
) -> Rows {
    Box::new(items.flat_map(move |item| {
        rows(item).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    }))
}

/// The rows of the run that the conditions name, or of every run.
fn each_run(
    shared: &Arc<Shared>,
    conditions: &Conditions,
    rows: impl Fn(&Shared, Run, Arc<str>) -> Result<Rows> + 'static,
) -> Result<Rows> {
    let mut names = match conditions.name("run") {
        Some(name) => vec![name.to_owned()],
        None => shared.store.run_names()?,
    };
    if conditions.is_numbered("run") {
        names.retain(|name| name.trim().parse::<f64>().is_ok());
    }
    let shared = Arc::clone(shared);
    Ok(flatten(names.into_iter(), move |name| match shared.find_run(&name)? {
        Some(run) => shared.check_limits().and_then(|()| rows(&shared, run, name.into())),
        None => {
            shared.hint(|| shared.store.run(&name).err());
            Ok(Box::new(std::iter::empty()))
        }
    }))
}

fn runs(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let runs: Vec<RunInfo> = match conditions.name("name").or(conditions.name("run")) {
        Some(name) => shared.find_run(name)?.map(|run| run.info().clone()).into_iter().collect(),
        None => {
            let digest = conditions.name("digest");
            let is_wanted = |run: &&RunInfo| digest.is_none() || run.digest.as_deref() == digest;
            let all = lock(&shared.decoded).runs(&shared.store)?;
            all.iter().filter(is_wanted).cloned().collect()
        }
    };
    let row = |run: RunInfo| {
        Ok(vec![
            run.name.clone().into(),
            run.machine.into(),
            run.status.name().into(),
            run.steps.into(),
            run.turns.into(),
            optional(run.digest),
            run.depth.to_string().into(),
            optional(run.outcome.as_ref().map(|outcome| outcome.status.as_str())),
            optional(run.outcome.map(|outcome| outcome.message)),
            serde_json::Value::from_iter(run.tags).to_string().into(),
            run.name.into(),
        ])
    };
    Ok(Box::new(runs.into_iter().map(row)))
}

fn signals(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let wanted = conditions.name("signal").or(conditions.name("name")).map(str::to_owned);
    each_run(shared, conditions, move |shared, run, name| {
        let listing = lock(&shared.decoded).listing(&run)?;
        let places = match &wanted {
            Some(signal) => {
                run.catalog()?.find(signal).map_or(0..0, |id| id.index()..id.index() + 1)
            }
            None => 0..listing.len(),
        };
        Ok(Box::new(places.filter_map(move |place| listing.get(place).cloned()).map(
            move |signal| {
                Ok(vec![
                    Cell::Name(name.clone()),
                    signal.name.clone().into(),
                    signal.ty.name().into(),
                    optional(signal.symbol),
                    optional(signal.note),
                    signal.changes.into(),
                    signal.last.into(),
                    signal.name.into(),
                ])
            },
        )))
    })
}

fn changes(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let wanted = conditions.name("signal").map(str::to_owned);
    let steps = conditions.range("step");
    let ours = Arc::clone(shared);
    each_run(shared, conditions, move |shared, run, name| {
        let only = match &wanted {
            Some(signal) => match run.catalog()?.find(signal) {
                None => {
                    let detail = "`changes` has the stored signals by their own names; \
                                  history(run, signal) takes any signal or symbol.";
                    shared.hint(|| Some(unknown_signal(&run, signal, detail)));
                    return Ok(Box::new(std::iter::empty()));
                }
                id => id,
            },
            None => None,
        };
        let chunks = run.chunk_at(Step(*steps.start()))?
            ..run.chunk_count().min(run.chunk_at(Step(*steps.end()))? + 1);
        let steps = steps.clone();
        let shared = Arc::clone(&ours);
        Ok(flatten(chunks, move |index| match only {
            Some(id) => signal_changes(&shared, &run, &name, index, id, &steps),
            None => chunk_changes(&run, &name, index, &steps),
        }))
    })
}

/// The changes of all signals in one chunk, by step.
fn chunk_changes(
    run: &Run,
    run_name: &Arc<str>,
    index: usize,
    steps: &RangeInclusive<u64>,
) -> Result<Rows> {
    let catalog = run.catalog()?;
    let chunk = run.chunk(index)?;
    let mut columns = Vec::new();
    let mut order = Vec::new();
    for id in chunk.changing() {
        let column = chunk.changes(id)?;
        order.extend(changes_in(&column, steps).map(|at| (column.steps[at], columns.len(), at)));
        columns.push((Arc::<str>::from(catalog.signal(id).name.as_str()), column));
    }
    order.sort();
    let run_name = Arc::clone(run_name);
    Ok(Box::new(order.into_iter().map(move |(_, column, at)| {
        let (signal, column) = &columns[column];
        Ok(change_row(&run_name, signal, column, at))
    })))
}

/// The changes of one signal in one chunk. A row costs nothing until it is read, since a subquery
/// for the next change reads only one.
fn signal_changes(
    shared: &Shared,
    run: &Run,
    run_name: &Arc<str>,
    index: usize,
    id: SignalId,
    steps: &RangeInclusive<u64>,
) -> Result<Rows> {
    // A join may ask about this chunk again. A scan of the whole run passes it once.
    let column: Arc<Column> = if *steps == (0..=u64::MAX) {
        Arc::new(lock(&shared.decoded).chunk(run, index)?.changes(id)?)
    } else {
        lock(&shared.decoded).column(run, index, id)?
    };
    let signal = Arc::<str>::from(run.catalog()?.signal(id).name.as_str());
    let run_name = Arc::clone(run_name);
    let places = changes_in(&column, steps);
    Ok(Box::new(places.map(move |at| Ok(change_row(&run_name, &signal, &column, at)))))
}

/// The places of a column's changes at these steps.
fn changes_in(column: &Column, steps: &RangeInclusive<u64>) -> Range<usize> {
    column.steps.partition_point(|step| step < steps.start())..column.count_through(*steps.end())
}

fn change_row(run: &Arc<str>, signal: &Arc<str>, column: &Column, at: usize) -> Vec<Cell> {
    vec![
        Cell::Name(Arc::clone(run)),
        Cell::Name(Arc::clone(signal)),
        column.steps[at].into(),
        column.value(at).into(),
    ]
}

fn events(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let wanted = conditions.name("kind").map(str::to_owned);
    let steps = conditions.range("step");
    let turns = conditions.range("turn");
    each_run(shared, conditions, move |_, run, name| {
        let kinds = run
            .event_counts()
            .into_keys()
            .filter(|kind| wanted.as_ref().is_none_or(|wanted| wanted == kind));
        let kinds: Vec<Arc<str>> = kinds.map(Arc::from).collect();
        let turn_before =
            turns.start().checked_sub(1).map(|turn| run.turn_end(Turn(turn.min(run.info().turns))));
        let first_step = turn_before.transpose()?.unwrap_or(Step::ZERO).max(Step(*steps.start()));
        let last_step = *steps.end();
        let last_turn = *turns.end();
        let events = events_in_order(&run, kinds, first_step)?.take_while(move |event| {
            !event.as_ref().is_ok_and(|(_, event)| {
                event.step > Step(last_step) || event.turn > Turn(last_turn)
            })
        });
        Ok(Box::new(events.map(move |event| {
            let (kind, event) = event?;
            let data = event_data(&run, &event)?;
            // The last cell is no column: it tells equal events of one step apart.
            Ok(vec![
                Cell::Name(name.clone()),
                event.step.into(),
                event.turn.into(),
                Cell::Name(kind),
                data.into(),
                event.order.into(),
            ])
        })))
    })
}

fn turns(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let steps = conditions.range("step");
    let turns = conditions.range("turn");
    each_run(shared, conditions, move |_, run, name| {
        let last_step = *steps.end();
        let last_turn = *turns.end();
        let turns =
            crate::turns(&run, run.turn_at(Step(*steps.start()))?.max(Turn(*turns.start())))?;
        let turns = turns.take_while(move |turn| {
            !turn
                .as_ref()
                .is_ok_and(|turn| turn.step > Step(last_step) || turn.turn > Turn(last_turn))
        });
        Ok(Box::new(turns.map(move |turn| {
            let turn = turn?;
            Ok(vec![
                Cell::Name(name.clone()),
                turn.turn.into(),
                turn.step.into(),
                optional(turn.input),
                turn.output.into(),
            ])
        })))
    })
}

fn ticks(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let steps = conditions.range("step");
    let numbers = conditions.range("tick");
    each_run(shared, conditions, move |_, run, name| {
        let mut ticks = run.events(kinds::TICK);
        let first = (ticks.count_before(Step(*steps.start()))? + 1).max(*numbers.start());
        let last = ticks.count_before(Step(*steps.end()).next())?.min(*numbers.end());
        Ok(Box::new((first..=last).map(move |tick| {
            let event = ticks.get(tick - 1)?;
            let keys = event.fields()?.get("keys").map(Value::from_json);
            Ok(vec![Cell::Name(name.clone()), tick.into(), event.step.into(), optional(keys)])
        })))
    })
}

/// Turns work that pushes rows into rows that SQLite pulls. The work ends when they are dropped.
fn stream(
    shared: &Arc<Shared>,
    work: impl FnOnce(&mut dyn FnMut(Vec<Cell>) -> ControlFlow<()>) -> Result<()> + Send + 'static,
) -> Rows {
    let (sender, rows) = sync_channel(STREAM_ROWS);
    let worker = std::thread::spawn(move || {
        work(&mut |row| sender.send(row).map_or(ControlFlow::Break(()), ControlFlow::Continue))
    });
    let shared = Arc::clone(shared);
    let mut worker = Some(worker);
    Box::new(std::iter::from_fn(move || {
        loop {
            match rows.recv_timeout(std::time::Duration::from_millis(100)) {
                Ok(row) => return Some(Ok(row)),
                Err(std::sync::mpsc::RecvTimeoutError::Timeout) => {
                    if let Err(error) = shared.check_limits() {
                        return Some(Err(error));
                    }
                }
                Err(_) => return worker.take()?.join().expect("no panic").err().map(Err),
            }
        }
    }))
}

fn arguments<const N: usize>(
    conditions: &Conditions,
    names: [&str; N],
    usage: &str,
) -> Result<[String; N]> {
    let values = names.map(|name| conditions.name(name).map(str::to_owned));
    if values.iter().all(Option::is_some) {
        Ok(values.map(Option::unwrap_or_default))
    } else {
        Err(Error::invalid(format!("SQL: use it as {usage}")))
    }
}

fn history(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let [name, signal] = arguments(conditions, ["run", "signal"], "history('run', 'signal')")?;
    let run = shared.run(&name)?;
    let query = shared.query.clone();
    let steps = conditions.range("step");
    Subject::find(&run, &signal)?;
    Ok(stream(shared, move |send| {
        let mut turn_ends = run.turn_ends();
        query.history(
            &run,
            &signal,
            Step(*steps.start())..=Step(*steps.end()),
            &mut |step, value| {
                let turn = turn_ends.count_before(step)?;
                Ok(send(vec![
                    step.into(),
                    turn.into(),
                    value.into(),
                    name.as_str().into(),
                    signal.as_str().into(),
                ]))
            },
        )
    }))
}

fn diff(shared: &Arc<Shared>, conditions: &Conditions) -> Result<Rows> {
    let [left_name, right_name] =
        arguments(conditions, ["left_run", "right_run"], "diff('left', 'right')")?;
    let left = shared.run(&left_name)?;
    let right = shared.run(&right_name)?;
    let rules = conditions.name("rules").map(str::to_owned);
    let options = Options {
        rules: Rules::from_toml(rules.as_deref().unwrap_or_default().as_bytes())?,
        all: true,
        ..Options::default()
    };
    Ok(stream(shared, move |send| {
        for_each_difference(&left, &right, &options, |found| {
            let Difference { left_step, right_step, turn, what, left, right, .. } = found;
            let found = [
                left_step.into(),
                right_step.into(),
                turn.into(),
                what.into(),
                left.into(),
                right.into(),
            ];
            let arguments = [Some(&left_name), Some(&right_name), rules.as_ref()]
                .map(|text| optional(text.cloned()));
            send(found.into_iter().chain(arguments).collect())
        })
    }))
}
