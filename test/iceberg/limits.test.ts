import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { buildEntrySchema, encodeContainer } from './avro-writer.js';
import { LOCATION, ModelTable } from './model-table.js';

const EU = { p1000: 'eu' };
const createPath = (length) => `${LOCATION}/`.padEnd(length, 'a');

/** Streams the live files without retaining them. */
async function countFiles(head) {
  let fileCount = 0;
  for await (const { files } of (await head.open()).liveFiles()) fileCount += files.length;
  return fileCount;
}

async function expectLimit(head, message) {
  const expected = { code: 'LIMIT_EXCEEDED', message: expect.stringMatching(message), remedy: expect.any(String) };
  await expect(Promise.resolve(head).then(countFiles)).rejects.toMatchObject(expected);
}

/** Commits `add`, and lists its manifest `repeatCount` times. */
function createRepeatedTable(add, repeatCount) {
  const table = new ModelTable();
  const id = table.commit({ add });
  table.manifests.set(id, Array(repeatCount).fill(table.manifests.get(id)[0]));
  table.rewriteList(id, (row) => row);
  return table;
}

test('a path of 1,280 characters is read, and a longer one is rejected', async () => {
  const openWithPath = (length) =>
    createRepeatedTable([{ file_path: createPath(length), partition: EU }], 1).findHead();
  expect(await countFiles(await openWithPath(1280))).toBe(1);
  await expectLimit(openWithPath(1281), /characters in a path exceeds 1,280/);
});

test('a manifest of too many entries is rejected by its block header', async () => {
  const table = createRepeatedTable([{ file_path: createPath(20), partition: EU }], 1);
  const [{ manifest_path }] = table.manifests.get(table.currentId);
  const bytes = encodeContainer(buildEntrySchema(2, [[1000, 'string']]), 'null', [[20_000_000, Buffer.alloc(9)]]);
  table.store.objects.set(manifest_path, bytes);
  await expectLimit(table.findHead(), /entries exceeds 2,000,000/);
});

test('a delete file with a long path counts several times towards their limit', async () => {
  const add = Array(1000).fill({ file_path: createPath(1025), partition: EU, content: 1 });
  await expectLimit(createRepeatedTable(add, 101).findHead(), /delete files exceeds 500,000/);
});

test('a manifest list of too many rows is rejected', async () => {
  const table = createRepeatedTable([{ file_path: createPath(20), partition: EU }], 251);
  table.rewriteList(table.currentId, (row) => ({ ...row, manifest_path: createPath(256_000) }));
  await expectLimit(table.findHead(), /manifests exceeds 250,000/);
});

test('an oversized manifest list is not read in full', async () => {
  const table = createRepeatedTable([{ file_path: createPath(20), partition: EU }], 1);
  const { read } = table.store;
  const ranges = [];
  table.store.read = async (location, range) => {
    if (!location.includes('/snap-')) return read(location);
    ranges.push(range);
    return { ...(await read(location)), size: 1_900_000_000 };
  };
  await expectLimit(table.findHead(), /larger than 256 MiB/);
  expect(ranges).toEqual([{ start: 0, end: 256 << 20 }]);
});

test.each([
  ['empty objects', '[{}', ',{}', 4, /JSON objects exceeds 3,000,000/],
  ['zeros', '[0', ',0', 13, /JSON values exceeds 12,000,000/],
  ['one long string', '["', 'aaaa', 9, /one part of the metadata is larger than 32 MiB/],
])(
  'a small gzipped metadata file of %s is rejected before it is parsed',
  async (_, prefix, item, millions, message) => {
    const table = new ModelTable();
    const file = table.save();
    const members = Array(millions).fill(gzipSync(item.repeat(1_000_000)));
    table.store.objects.set(file, Buffer.concat([gzipSync(`{"snapshots":${prefix}`), ...members]));
    await expectLimit(openIcebergHead(file, table), message);
  },
);

test('corrupt Avro files give a result or a typed error within a heap of 128 MB', async () => {
  const script = fileURLToPath(new URL('fuzz-avro.ts', import.meta.url));
  const args = ['--max-old-space-size=128', '--import', 'tsx', script, process.env.TIDEMARK_RUNS ?? '600'];
  const outcomes = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
  expect(Object.keys(outcomes)).toEqual(expect.arrayContaining(['read', 'CORRUPT_FILE', 'LIMIT_EXCEEDED']));
});
