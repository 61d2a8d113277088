import { ByteWriter } from 'hyparquet-writer';
import { deltaBinaryPack } from 'hyparquet-writer/src/delta.js';
import { expect, test, vi } from 'vitest';
import { TEXT } from '../../lib/formats/delta/checkpoint/columns.js';
import { decodePage } from '../../lib/formats/delta/checkpoint/page.js';
import { MAX_PATH_LENGTH } from '../../lib/formats/delta/limits.js';
import { openParquet } from '../../lib/table/parquet.js';
import { buildCheckpointActions, createAdd, createLog, createRemove, LOG, padVersion } from './log-writer.js';
import { MemoryStore } from './memory-store.js';

// Reaching the real values of these two takes seconds.
vi.mock('../../lib/formats/delta/limits.js', async (importOriginal) => ({
  ...(await importOriginal()),
  MAX_FILE_ACTION_HEAP_BYTES: 1 << 20,
  MAX_TABLE_ACTION_ROWS: 100,
}));

const matchLimitError = (pattern) => ({ code: 'LIMIT_EXCEEDED', message: expect.stringMatching(pattern) });
const createActions = (createAction, prefix, count) =>
  Array.from({ length: count }, (_, index) => createAction(`${prefix}${index}`));

test('a path is read up to its limit, in a commit and in a checkpoint', async () => {
  const path = 'a'.repeat(MAX_PATH_LENGTH);
  expect(await createLog(createAdd(path)).listPaths()).toEqual([path]);
  await expect(createLog(createAdd(`${path}b`)).listFiles()).rejects.toMatchObject(matchLimitError(/a path/));
  const checkpointed = createLog().checkpoint(buildCheckpointActions(`${path}b`));
  await expect(checkpointed.listFiles()).rejects.toMatchObject(matchLimitError(/a path/));
});

test.each([createAdd, createRemove])(
  'a commit with too many actions is rejected until a checkpoint covers it',
  async (action) => {
    const log = createLog().commit(...createActions(action, 'f', 5000));
    await expect(log.listFiles()).rejects.toMatchObject(matchLimitError(/memory for its file actions/));
    expect(await log.checkpoint(buildCheckpointActions('a')).listPaths()).toEqual(['a']);
  },
);

test('the commits after a checkpoint share one limit', async () => {
  const log = createLog().commit(...createActions(createAdd, 'a', 2000));
  expect(await log.listFiles()).toHaveLength(2000);
  log.commit(...createActions(createAdd, 'b', 2000)).commit(...createActions(createAdd, 'c', 2000));
  await expect(log.listFiles()).rejects.toMatchObject(matchLimitError(/since the last checkpoint/));
});

test('an action with millions of values is rejected before they are built', async () => {
  const log = createLog().put(`${padVersion(1)}.json`, `{"commitInfo":{"a":[${'{},'.repeat(2_000_000)}{}]}}`);
  await expect(log.listFiles()).rejects.toMatchObject(matchLimitError(/more than 2000000 values/));
});

test('a checkpoint with too many sidecars is rejected', async () => {
  const sidecars = createActions((path) => ({ sidecar: { path } }), 's', 101);
  const log = createLog()
    .commit()
    .checkpoint([...buildCheckpointActions(), ...sidecars]);
  await expect(log.clean(1).listFiles()).rejects.toMatchObject(matchLimitError(/number of sidecar actions/));
});

test('a small page whose values repeat a long prefix is rejected before it is expanded', () => {
  const [count, length] = [4096, 1 << 16];
  const writer = new ByteWriter();
  deltaBinaryPack(writer, new Int32Array(count).fill(length, 1));
  deltaBinaryPack(writer, new Int32Array(count).fill(length, 0, 1));
  writer.appendBytes(Buffer.alloc(length));
  const page = Buffer.from(writer.getBuffer());
  const header = {
    uncompressed_page_size: page.length,
    data_page_header: { num_values: count, encoding: 'DELTA_BYTE_ARRAY' },
  };
  const levels = { maxDefinitionLevel: 0, maxRepetitionLevel: 0 };
  const format = { ...levels, element: { type: 'BYTE_ARRAY' }, codec: 'UNCOMPRESSED', converter: TEXT };
  expect(() => decodePage(header, page, format, [])).toThrow(
    expect.objectContaining(matchLimitError(/a decoded page/)),
  );
});

test.each([
  [
    'declares lists longer than itself',
    [0x19],
    Buffer.from('f9ffffff0f'.repeat(20), 'hex'),
    /longer than its container/,
  ],
  ['has 2^23 empty structs', [0x19, 0xfc, 0x80, 0x80, 0x80, 0x04], Buffer.alloc(2 ** 23 + 1), /over the limit/],
])('a Parquet footer that %s is rejected before it is built', async (_, header, body, message) => {
  const trailer = Buffer.from('....PAR1');
  trailer.writeUInt32LE(header.length + body.length);
  const store = new MemoryStore([[`${LOG}/file`, Buffer.concat([Buffer.from(header), body, trailer])]]);
  await expect(openParquet(store, `${LOG}/file`)).rejects.toThrow(message);
});
