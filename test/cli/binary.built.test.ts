import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readBuildRecord } from '../../scripts/build/write-bundle.js';
import {
  buildSmallTable,
  copyFixture,
  createTemporaryDirectory,
  listFilesRecursively,
  readManifestPaths,
} from './local-tables.js';

const BINARY = `${import.meta.dirname}/../../dist/cli/tidemark.js`;
const waitUntil = (assertion) => vi.waitFor(assertion, { timeout: 60_000, interval: 1 });
const runNode = (args, env = {}) => promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } });

function spawnTidemark(...args) {
  const child = spawn(process.execPath, [BINARY, ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stderr: '' };
  child.stderr.on('data', (chunk) => {
    output.stderr += chunk;
  });
  return { child, output, closed: once(child, 'close') };
}

/** Adds a commit of one file in each of many partitions to the sample's orders. */
function addPartitions(table, count) {
  const paths = Array.from(
    { length: count },
    (_, n) => `day=${new Date(n * 86_400_000).toISOString().slice(0, 10)}/f.parquet`,
  );
  const add = (path) => ({
    add: { path, partitionValues: { day: path.slice(4, 14) }, size: 1, modificationTime: 1, dataChange: true },
  });
  writeFileSync(
    `${table}/_delta_log/00000000000000000005.json`,
    paths.map((path) => JSON.stringify(add(path))).join('\n'),
  );
}

test('a run that is killed while it writes does not block the next', async () => {
  const table = copyFixture('orders');
  addPartitions(table, 3000);
  const { child, closed } = spawnTidemark('local', table);
  await waitUntil(() => expect(existsSync(`${table}/_symlink_format_manifest`)).toBe(true));
  child.kill('SIGKILL');
  await closed;
  const { stdout } = await runNode([BINARY, 'local', table, '--json']);
  expect(JSON.parse(stdout)).toMatchObject([{ status: 'current', snapshot_id: '5' }]);
  expect(readManifestPaths(table)).toHaveLength(3002);
});

test('--watch exits cleanly on Ctrl-C', async () => {
  const { child, output, closed } = spawnTidemark('local', createTemporaryDirectory(), '--watch');
  await waitUntil(() => expect(output.stderr).toContain('Watching'));
  child.kill('SIGINT');
  expect(await closed).toEqual([0, null]);
});

test('--watch erases superseded copies when its terminal closes', async () => {
  const directory = createTemporaryDirectory();
  const table = await buildSmallTable(`${directory}/t`);
  await table.append([3, 4].map((id) => ({ id, region: 'ap' })));
  await table.delete(({ id }) => id === 3n, { mergeOnRead: true });
  const listCopies = () =>
    listFilesRecursively(`${table.location}/_tidemark`).filter((path) => path.endsWith('.parquet'));
  const { child, output, closed } = spawnTidemark('local', directory, '--watch');
  await waitUntil(() => expect(output.stderr).toContain('Watching'));
  await table.compact();
  await waitUntil(() => expect(readManifestPaths(table.location)).toEqual(table.files().sort()));
  expect(listCopies()).toHaveLength(1);
  child.kill('SIGHUP');
  expect([await closed, listCopies()]).toEqual([[null, 'SIGHUP'], []]);
});

test('a closed pipe ends the command quietly', async () => {
  const table = copyFixture('orders');
  addPartitions(table, 3000);
  const { child, output, closed } = spawnTidemark('files', table, '--json');
  child.stdout.once('data', () => child.stdout.destroy());
  expect([await closed, output.stderr]).toEqual([[0, null], '']);
});

test('commands on a directory load neither the SDK nor DuckDB, SQLite or the CDK', async () => {
  const directory = createTemporaryDirectory();
  const tables = [
    await buildSmallTable(`${directory}/delta`),
    await buildSmallTable(`${directory}/iceberg`, 'iceberg'),
  ];
  const hooks = `import { appendFileSync } from 'node:fs';
    export const load = (url, context, next) => (appendFileSync(process.env.LOADED, url + '\\n'), next(url, context));`;
  writeFileSync(`${directory}/hooks.mjs`, hooks);
  writeFileSync(
    `${directory}/register.mjs`,
    "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);",
  );
  const listHeavyModules = async (name, ...args) => {
    await runNode(['--import', `${directory}/register.mjs`, BINARY, ...args], { LOADED: `${directory}/${name}.log` });
    const urls = readFileSync(`${directory}/${name}.log`, 'utf8')
      .split('\n')
      .filter((url) => url.startsWith('file:'));
    const { scripts } = readBuildRecord('cli');
    const modules = urls.flatMap((url) => [url, ...Object.keys(scripts[`dist/cli/${basename(url)}`]?.inputs ?? {})]);
    const heavyModules = ['@aws-sdk/', '@duckdb/', 'catalogs/sqlite', 'aws-cdk-lib/'];
    return heavyModules.filter((heavy) => modules.some((path) => path.includes(heavy)));
  };
  expect(await listHeavyModules('local', 'local', directory)).toEqual([]);
  expect(await listHeavyModules('check', 'check', directory)).toEqual([]);
  expect(await listHeavyModules('generate', 'generate', tables[1].location)).toEqual([]);
  expect(await listHeavyModules('sql', 'sql', 'SELECT 1', '--local', directory)).toEqual(['@duckdb/']);
});
