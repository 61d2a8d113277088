import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { generateMirror } from '../../lib/api/generate-mirror.js';
import { mockLake } from '../../lib/testing/lake.js';
import { drainLiveQueue, LATENCY_MS } from '../loopback.js';
import { comparePrograms, type Measurement, type Program, summarizeSamples } from '../measure.js';
import { BENCH_DIRECTORY, CACHE, ROOT } from '../paths.js';
import { createTidemarkProgram } from '../programs.js';
import {
  expectBelow,
  expectMemoryBelow,
  expectSpeedup,
  expectTimeRatio,
  formatDuration,
  type Result,
  type Row,
} from '../results.js';
import { Table } from '../table.js';

const PYTHON_WITH_SPARK = join(CACHE, 'venv/bin/python');
const PEERS = join(ROOT, 'bench/peers/mirror_peers.py');
const WORK_DIRECTORY = join(BENCH_DIRECTORY, 'mirror');
const COMMIT_COUNT = 10;

/** The Iceberg mirror: a commit, a first build and a deleted row. The peers' times leave out the start of Spark. */
export async function measureMirror(): Promise<Result> {
  execFileSync(PYTHON_WITH_SPARK, [PEERS, 'install_jars'], { stdio: 'inherit' });
  const rows = [await measureCommit(), ...(await measureFirstBuilds()), await measureDeletedRow()];
  rmSync(WORK_DIRECTORY, { recursive: true, force: true });
  return { rows };
}

async function measureCommit(): Promise<Row> {
  const small = await measureCommits(new Table('delta-10k'), 'Tidemark on 10,000 files');
  const large = await measureCommits(new Table('delta-1m'), 'Tidemark');
  const table = new Table('delta-1m');
  // The first commit warms the JVM up.
  const commits = [1, 2].map((number) => join(table.lakeDirectory, '../commits', String(number)));
  const [uniform] = await comparePrograms(
    [createMirrorPeer('UniForm, with no latency', 'run_uniform', copyToWorkDirectory(table), ...commits)],
    1,
  );
  return {
    workload: 'A commit to the mirror of 1,000,000 files, through the warm handlers',
    tidemark: large,
    others: [small, uniform],
    targets: [
      expectBelow(large.seconds, 0.5, formatDuration),
      expectTimeRatio(large, small, 1.5),
      expectSpeedup(large, [uniform], 20),
    ],
  };
}

/** A sample runs from a commit until Glue points at its metadata file. */
async function measureCommits(table: Table, name: string): Promise<Measurement> {
  const sources = [{ location: `s3://${table.name}/lake`, mirror: true, manifests: false }];
  const lake = mockLake({ sources, export: false, ticking: true, intercept: false });
  table.upload(lake);
  await drainLiveQueue(lake);
  lake.timing.latencyMs = LATENCY_MS;
  const samples: { seconds: number }[] = [];
  for (let number = 1; number <= COMMIT_COUNT; number++) {
    const startedAt = performance.now();
    const removeHook = lake.afterCall(({ command }) => {
      if (command === 'UpdateTable') samples.push({ seconds: (performance.now() - startedAt) / 1000 });
    });
    table.upload(lake, number);
    await drainLiveQueue(lake);
    removeHook();
    assert.equal(samples.length, number);
  }
  return summarizeSamples(name, samples);
}

async function measureFirstBuilds(): Promise<Row[]> {
  const uniform = createMirrorPeer('UniForm', 'run_uniform', WORK_DIRECTORY);
  // It opens every data file in turn, which takes too long on the larger tables.
  const snapshotAction = createMirrorPeer('`snapshotDeltaLakeTable`', 'run_snapshot_action', WORK_DIRECTORY);
  const ours = { ...createTidemarkProgram('mirror', WORK_DIRECTORY, '--json'), getResult: parseFileCount };
  const rows: Row[] = [];
  for (const [name, fileCount, peers] of [
    ['delta-10k', '10,000', [uniform, snapshotAction]],
    ['delta-200k', '200,000', [uniform]],
    ['delta-1m', '1,000,000', []],
  ] as const) {
    copyToWorkDirectory(new Table(name));
    if (name === 'delta-10k')
      execFileSync(PYTHON_WITH_SPARK, [PEERS, 'link_data_files', WORK_DIRECTORY], { stdio: 'inherit' });
    const [figure, ...others] = await comparePrograms([ours, ...peers], 1);
    const target = others.length > 0 ? expectSpeedup(figure, others, 2) : expectMemoryBelow(figure, 1024);
    rows.push({
      workload: `A first mirror of ${fileCount} files: \`mirror\``,
      tidemark: figure,
      others,
      targets: [target],
    });
  }
  return rows;
}

async function measureDeletedRow(): Promise<Row> {
  const { directory } = new Table('delta-vector');
  const getCommitFile = (table: string, version: number) =>
    join(table, `_delta_log/${`${version}`.padStart(20, '0')}.json`);
  const writeCommit = (version: number, actions: object[]) =>
    writeFileSync(getCommitFile(WORK_DIRECTORY, version), actions.map((action) => JSON.stringify(action)).join('\n'));
  const actions = readFileSync(getCommitFile(directory, 0), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const add = { ...actions.pop().add, deletionVector: undefined };
  rmSync(WORK_DIRECTORY, { recursive: true, force: true });
  mkdirSync(join(WORK_DIRECTORY, '_delta_log'), { recursive: true });
  linkSync(join(directory, add.path), join(WORK_DIRECTORY, add.path));
  writeCommit(0, [...actions, { add }]);
  await generateMirror(WORK_DIRECTORY);

  writeCommit(1, [
    { remove: add },
    { add: { ...add, deletionVector: writeOneRowVector(join(WORK_DIRECTORY, 'vector.bin')) } },
  ]);
  const {
    bytes_written: byteCount,
    delete_files: deleteFileCount,
    copy_bytes: copyBytes,
  } = await generateMirror(WORK_DIRECTORY);
  assert.deepEqual([deleteFileCount, copyBytes], [1, 0]);
  const formatBytes = (bytes: number) => `${Math.ceil(bytes / 1000)} KB`;
  return {
    workload: 'Written to the mirror for one deleted row of a 1 GB file',
    targets: [expectBelow(byteCount, 100_000, formatBytes)],
  };
}

/** Deletes the row at position 7, and returns the vector's descriptor. */
function writeOneRowVector(path: string): object {
  const header = Buffer.from(Uint32Array.of(1681511377, 1, 0, 0, 12346, 1, 0, 16).buffer);
  const bitmap = Buffer.concat([header, Buffer.of(7, 0)]);
  const file = Buffer.concat([Buffer.of(1, 0, 0, 0, bitmap.length), bitmap, Buffer.alloc(4)]);
  file.writeUInt32BE(crc32(bitmap), file.length - 4);
  writeFileSync(path, file);
  return { storageType: 'p', pathOrInlineDv: path, offset: 1, sizeInBytes: bitmap.length, cardinality: 1 };
}

function copyToWorkDirectory(table: Table): string {
  rmSync(WORK_DIRECTORY, { recursive: true, force: true });
  cpSync(table.directory, WORK_DIRECTORY, { recursive: true });
  return WORK_DIRECTORY;
}

function createMirrorPeer(name: string, ...args: string[]): Program {
  return { name, command: [PYTHON_WITH_SPARK, PEERS, ...args], parseMetrics: JSON.parse, getResult: parseFileCount };
}

function parseFileCount(output: string): number {
  return JSON.parse(output).data_files;
}
