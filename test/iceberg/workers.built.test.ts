import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { collectLiveFiles } from './memory-store.js';
import { LOCATION, ModelTable } from './model-table.js';

const LIBRARY = new URL('../../dist/lib/index.js', import.meta.url);
const WALK = `
  import { walk } from '${LIBRARY}';
  let workerResultCount = 0;
  process.on('worker', (worker) => worker.on('message', (chunks) => { workerResultCount += chunks ? 1 : 0; }));
  const result = await walk(process.argv[1], { moved: true }).catch(({ code, location }) => ({ code, location }));
  console.log(JSON.stringify({ ...result, workerResultCount }));`;

const directory = mkdtempSync(join(tmpdir(), 'tidemark-threads-'));
const table = Object.assign(new ModelTable(), { avro: { perBlock: 7 } });
const walkInProcess = async () =>
  JSON.parse((await promisify(execFile)(process.execPath, ['--input-type=module', '-e', WALK, directory])).stdout);

beforeAll(() => {
  // Unread bounds make the manifests large enough for threads.
  const lower_bounds = [{ key: 2, value: randomBytes(6000) }];
  for (const _ of [1, 2, 3, 4])
    table.commit({ add: Array.from({ length: 500 }, () => table.createFile({}, { lower_bounds })) });
  table.save('v1.metadata.json');
  mkdirSync(join(directory, 'metadata'));
  for (const [key, bytes] of table.store.objects) writeFileSync(key.replace(LOCATION, directory), bytes);
});
afterAll(() => rmSync(directory, { recursive: true }));

const listPathsUnder = (root) =>
  table.listFilesAt(table.currentId).map(({ file_path }) => file_path.replace(LOCATION, root));

test('worker threads project the manifests of a large table, in order, and let the process end', async () => {
  expect(await walkInProcess()).toMatchObject({
    data_file_paths: listPathsUnder(directory),
    total_records: 20_000,
    workerResultCount: availableParallelism() > 1 ? 4 : 0,
  });
});

test("the result is the same without the worker's file", async () => {
  expect((await collectLiveFiles(await table.open())).files.map(({ path }) => path)).toEqual(listPathsUnder(LOCATION));
});

test('corruption that a worker thread detects is a typed error', async () => {
  const location = table.manifests.get(table.currentId)[2].manifest_path.replace(LOCATION, directory);
  truncateSync(location, 1_000_000);
  expect(await walkInProcess()).toMatchObject({ code: 'CORRUPT_FILE', location });
});
