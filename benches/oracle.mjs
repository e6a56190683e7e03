#!/usr/bin/env node
// Runs the official littleman engine under Node, as the contest's web runner does. It is the peer
// of the littleman benchmarks, and it made the answers in machines/littleman/tests/common.
import fs from 'node:fs';
import path from 'node:path';
import process from 'node:process';
import vm from 'node:vm';

const USAGE = `usage: oracle.mjs ENGINE case PROGRAM PROBLEM.json N
       oracle.mjs ENGINE probes PROBES.jsonl

ENGINE is a folder with littleman.wasm and wasm_exec.js.
case    prints the verdict on case N (from 1), and cpu_seconds without the engine's start.
probes  prints each line {program, input, expected?, frames?, limit?} with its verdict added.
`;
const BATCH_TICKS = 5000;
const DEFAULT_LIMIT = 5_000_000;

/**
 * @typedef {object} Engine
 * @property {() => number} newSession
 * @property {(id: number) => void} closeSession
 * @property {(id: number, rows: string[], input: string, expected: string, frames: string) => string} load
 * @property {(id: number, ticks: number, stopOnFrame: boolean) => string} stepN
 *
 * @typedef {object} Reply A snapshot, or an error.
 * @property {string} type
 * @property {string} [message]
 * @property {number[]} [pos]
 * @property {number} step
 * @property {boolean} halted
 * @property {string} [reason]
 * @property {{reason: string, pos: number[]}} [fatal]
 * @property {(string | number)[] | null} output
 * @property {boolean} [outputSettled]
 * @property {{matched: number, total: number, mismatch?: object}} [frameJudge]
 *
 * @typedef {{input: string, expected?: string, frames?: string[][][], limit?: number}} Job
 * @typedef {{in?: string[], out?: string[], frames?: string[][]}} Round
 * @typedef {{tickCap: number | null, publicTestData: (Round & {rounds?: Round[]})[]}} Problem
 * @typedef {{status: string, reason: string, ticks: number, output: string[], pos?: number[]}} Verdict
 */

/** @param {string} file */
const read = (file) => fs.readFileSync(file, 'utf8');

/**
 * @param {string} folder
 * @returns {Promise<Engine>}
 */
async function start(folder) {
  vm.runInThisContext(read(path.join(folder, 'wasm_exec.js')));
  const go = vm.runInThisContext('new Go()');
  const wasm = fs.readFileSync(path.join(folder, 'littleman.wasm'));
  const { instance } = await Reflect.get(globalThis, 'WebAssembly').instantiate(wasm, go.importObject);
  go.run(instance);
  return Reflect.get(globalThis, 'littlemanWasm');
}

/**
 * The first build writes 64-bit integers as bare numbers, so long ones are quoted before parsing.
 * @param {string} json
 * @returns {Reply}
 */
function parse(json) {
  return JSON.parse(/\d{16}/.test(json) ? json.replace(/([:,[])(-?\d{16,})(?=[,\]}])/g, '$1"$2"') : json);
}

/** @param {string} program */
function croppedRows(program) {
  const rows = program.replaceAll('\r', '').split('\n').map((row) => row.replace(/ +$/, ''));
  const indents = rows.filter(Boolean).map((row) => row.search(/[^ ]/));
  const left = indents.reduce((least, indent) => Math.min(least, indent), Infinity);
  return rows.slice(rows.findIndex(Boolean), rows.findLastIndex(Boolean) + 1).map((row) => row.slice(left));
}

/**
 * @param {Problem} problem
 * @param {number} number
 * @returns {Job}
 */
function caseOf(problem, number) {
  const chosen = problem.publicTestData[number - 1];
  if (!chosen) throw new Error(`the problem has cases 1 to ${problem.publicTestData.length}`);
  const rounds = chosen.rounds ?? [chosen];
  const frames = rounds.map((round) => round.frames ?? []);
  return {
    input: rounds.map((round) => (round.in ?? []).join(' ')).join(' / '),
    expected: rounds.map((round) => (round.out ?? []).join(' ')).join(' / '),
    frames: frames.some((round) => round.length > 0) ? frames : undefined,
    limit: problem.tickCap ?? undefined,
  };
}

/**
 * @param {Reply} last
 * @param {Job} job
 * @returns {Verdict}
 */
function judge(last, job) {
  const output = (last.output ?? []).map(String);
  /** @type {(status: string, reason?: string) => Verdict} */
  const verdict = (status, reason = '') => ({ status, reason, ticks: last.step, output, pos: last.fatal?.pos });
  const isDone = last.halted && last.reason === 'done';
  if (job.expected !== undefined || job.frames !== undefined) {
    const wanted = (job.expected ?? '').split(/[\s/]+/).filter(Boolean).map((word) => String(BigInt(word)));
    const { matched = 0, total = 0, mismatch } = last.frameJudge ?? {};
    const wrong = output.findIndex((value, index) => value !== wanted[index]);
    if (mismatch) return verdict('fail', 'wrong-frame');
    if (wrong >= 0) return verdict('fail', wrong < wanted.length ? 'wrong-output' : 'extra-output');
    if (output.length === wanted.length && matched >= total) return verdict('pass');
    if (isDone) return verdict('fail', output.length < wanted.length ? 'missing-output' : 'missing-frame');
  }
  if (isDone) return verdict('done');
  return last.halted ? verdict('crash', last.fatal?.reason ?? last.reason) : verdict('timeout');
}

/**
 * @param {Engine} engine
 * @param {string} program
 * @param {Job} job
 * @returns {Verdict}
 */
function run(engine, program, job) {
  const session = engine.newSession();
  const limit = job.limit ?? DEFAULT_LIMIT;
  try {
    const frames = job.frames ? JSON.stringify(job.frames) : '';
    let reply = parse(engine.load(session, croppedRows(program), job.input, job.expected ?? '', frames));
    if (reply.type === 'error') {
      return { status: 'load-error', reason: reply.message ?? '', ticks: 0, output: [], pos: reply.pos };
    }
    while (!reply.halted && !reply.outputSettled && reply.step < limit) {
      const ticks = reply.step;
      reply = parse(engine.stepN(session, Math.min(BATCH_TICKS, limit - ticks), false));
      if (reply.type === 'error' || reply.step === ticks) {
        return { status: 'execution-error', reason: reply.message ?? 'it takes no tick', ticks, output: [] };
      }
    }
    return judge(reply, job);
  } finally {
    engine.closeSession(session);
  }
}

/** @param {object} result */
const print = (result) => fs.writeFileSync(1, `${JSON.stringify(result)}\n`);

const [folder = '', command, file = '', problemFile = '', number] = process.argv.slice(2);
if (command === 'case' && number) {
  const job = caseOf(JSON.parse(read(problemFile)), Number(number));
  const engine = await start(folder);
  const before = process.cpuUsage();
  const verdict = run(engine, read(file), job);
  const { user, system } = process.cpuUsage(before);
  print({ ...verdict, cpu_seconds: (user + system) / 1e6 });
} else if (command === 'probes' && file) {
  const engine = await start(folder);
  for (const line of read(file).split('\n').filter((text) => text.trim())) {
    const probe = JSON.parse(line);
    print({ ...probe, pos: undefined, ...run(engine, probe.program, probe) });
  }
} else {
  process.stderr.write(USAGE);
  process.exit(2);
}
// Go's timers would keep Node waiting.
process.exit(0);
