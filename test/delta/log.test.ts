import { describe, expect, test } from 'vitest';
import { parseActions } from '../../lib/formats/delta/actions.js';
import { findDeltaHead } from '../../lib/formats/delta/head.js';
import { MAX_ACTION_BYTES, MAX_JSON_FILE_BYTES } from '../../lib/formats/delta/limits.js';
import { parseCommitLocation } from '../../lib/formats/delta/log-names.js';
import { TidemarkError } from '../../lib/table/errors.js';
import {
  buildCheckpointActions,
  createAdd,
  createLog,
  createMetaData,
  createProtocol,
  createRemove,
  createVector,
  LOG,
  LogWriter,
  padVersion,
  ROOT,
  toJsonLines,
} from './log-writer.js';

const ONE = padVersion(1);
const NOT_COMMITS = [
  `${ONE}.crc`,
  `.${ONE}.json.crc`,
  `._${ONE}.json`,
  `.tmp/${ONE}.json`,
  `_staged_commits/${ONE}.80a083e8-7026-4e79-81be-64bd76c43a11.json`,
  `${padVersion(0)}.${ONE}.compacted.json`,
  `${ONE}.json.tmp`,
  `${ONE} (copy).json`,
  '1.json',
  '_last_checkpoint',
];

describe('log names', () => {
  test('a commit names its table', () => expect(parseCommitLocation(`${LOG}/${ONE}.json`)).toBe(ROOT));

  test.each([...NOT_COMMITS, `${ONE}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json`])(
    '%s is not a commit',
    (name) => {
      expect(parseCommitLocation(`${LOG}/${name}`)).toBeUndefined();
    },
  );

  test('other files in the log directory are ignored, and do not make a table', async () => {
    const [log, empty] = [createLog(createAdd('a')), new LogWriter()];
    for (const name of NOT_COMMITS) for (const each of [log, empty]) each.put(name, toJsonLines([createAdd('stray')]));
    expect(await log.listPaths()).toEqual(['a']);
    expect(await findDeltaHead(ROOT, empty.store)).toBeUndefined();
  });
});

describe('replay', () => {
  test('accepts a byte order mark, CRLF, blank lines, unknown actions and no last line break', async () => {
    const text = toJsonLines([...buildCheckpointActions('a'), { future: 1 }, { add: null }, createAdd('b')]);
    const log = new LogWriter().put(`${padVersion(0)}.json`, `\ufeff${text.replaceAll('\n', '\r\n\r\n').trim()}`);
    expect(await log.listPaths()).toEqual(['a', 'b']);
  });

  test.each([
    ['x=A%252FA/a+b%20c', `${ROOT}/x=A%2FA/a+b c`],
    ['%C3%A9/é', `${ROOT}/é/é`],
    ['100%/é%20', `${ROOT}/100%/é `],
    ['t=10:00/a', `${ROOT}/t=10:00/a`],
    ['s3%3A//other/a', `${ROOT}/s3:/other/a`],
    ['./a', `${ROOT}/a`],
    ['a//b%2F%2Fc/./d', `${ROOT}/a/b/c/d`],
    ['x/%2E%2E/a', `${ROOT}/a`],
    ['../a%0Ab', `${ROOT}/../a\nb`],
    ['../a%20table/a', `${ROOT}/a`],
    ['s3://other//./b', 's3://other/b'],
    ['s3a://other/a%20b', 's3://other/a b'],
    ['file:///data/a', '/data/a'],
    ['gs://other/a', 'gs://other/a'],
  ])('resolves the path %s, in a commit and in a checkpoint', async (recorded, path) => {
    const log = createLog(createAdd(recorded));
    expect(await log.listFiles()).toMatchObject([{ path }]);
    expect(await log.checkpoint(buildCheckpointActions(recorded)).listFiles()).toMatchObject([{ path }]);
  });

  test('a remove finds its file under another encoding of its path', async () => {
    const log = createLog(createAdd('é'), createAdd('b'), createAdd('c')).commit(
      createRemove('%C3%A9'),
      createRemove('s3a://lake/a%20table/b'),
    );
    expect(await log.listPaths()).toEqual(['c']);
  });

  test.each([false, true])('a file is its path and its vector (checkpointed: %s)', async (isCheckpointed) => {
    const first = [createAdd('a'), createAdd('b', createVector(1)), createAdd('c', createVector(1)), createAdd('d')];
    const log = createLog(...first);
    if (isCheckpointed) log.checkpoint([...buildCheckpointActions(), ...first, createRemove('d')]);
    log.commit(
      createAdd('a', createVector(43, 2)),
      createRemove('a'),
      createRemove('b'),
      createRemove('c', createVector(1)),
      createAdd('d', { size: 99 }),
    );
    expect((await log.listFiles()).map((file) => [file.path.at(-1), file.vector?.offset, file.size])).toEqual([
      ['a', 43, 10],
      ['b', 1, 10],
      ['d', undefined, 99],
    ]);
    expect(await log.commit(createRemove('d')).listPaths()).toEqual(['a', 'b']);
  });

  // Spark applies the last of such actions, and delta-rs the first.
  test.each([
    ['adds and then removes a file', [createAdd('a'), createRemove('a')]],
    ['removes and then adds a file', [createRemove('a', createVector(1)), createAdd('a', createVector(1))]],
    ['adds a file with two vectors', [createAdd('a', createVector(1)), createAdd('a')]],
  ])('a commit that %s is rejected until a checkpoint covers it', async (_, actions) => {
    const log = createLog(createAdd('b')).commit(...actions);
    await expect(log.listFiles()).rejects.toMatchObject({ code: 'CORRUPT_FILE', location: `${LOG}/${ONE}.json` });
    expect(await log.checkpoint(buildCheckpointActions('b')).listPaths()).toEqual(['b']);
  });

  test('a commit may change the encoding of a path, and a checkpoint may keep the tombstone of a live file', async () => {
    const log = createLog(createAdd(`${ROOT}/a`)).commit(createAdd('a'), createRemove(`${ROOT}/a`));
    expect(await log.listPaths()).toEqual(['a']);
    log.put(
      `${ONE}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json`,
      toJsonLines([...buildCheckpointActions('a'), createRemove('a')]),
    );
    expect(await log.clean(1).dropCommit(1).listPaths()).toEqual(['a']);
  });

  test('resolves vectors as the protocol and the Z85 specification give them', async () => {
    const createDescriptor = (storageType, pathOrInlineDv, sizeInBytes, offset?) => ({
      deletionVector: { storageType, pathOrInlineDv, sizeInBytes, offset, cardinality: 6 },
    });
    const log = createLog(
      createAdd('a', createDescriptor('u', 'ab^-aqEH.-t@S}K{vb[*k^', 40, 4)),
      createAdd('b', createDescriptor('i', 'HelloWorld', 7)),
    );
    const path = `${ROOT}/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin`;
    expect((await log.listFiles()).map((file) => file.vector)).toEqual([
      { kind: 'vector', records: 6, path, offset: 4, length: 48 },
      { kind: 'vector', records: 6, inline: Buffer.from('864fd26fb559f7', 'hex').toString('base64') },
    ]);
  });

  test.each([
    ['{"numRecords":12,"minValues":{"numRecords":1}}', 12],
    ['{"minValues":{"numRecords":1},"numRecords":12}', 12],
    ['{ "numRecords" : 12 }', 12],
    ['{"numRecords":1e3}', 1000],
    ['{"numRecords":0}', 0],
    ['{"minValues":{"numRecords":1}}', null],
    ['{"numRecords":null}', null],
    ['{"numRecords":-1}', null],
    ['{"numRecords":12', null],
    ['null', null],
    [undefined, null],
  ])('parses the record count of %s as %s', async (stats, records) => {
    const log = createLog(createAdd('a', { stats }));
    expect(await log.listFiles()).toMatchObject([{ records }]);
    expect(await log.checkpoint([...buildCheckpointActions(), createAdd('a', { stats })]).listFiles()).toMatchObject([
      { records },
    ]);
  });
});

describe('invalid logs', () => {
  const getError = (log) =>
    log.listFiles().then(
      () => expect.unreachable(),
      (error) => error,
    );

  test.each([
    [
      createProtocol(['deletionVectors', 'adaptiveMetadata-preview']),
      /feature adaptiveMetadata-preview is not supported/,
    ],
    [createProtocol(['catalogManaged']), /catalog-managed/],
    [{ protocol: { minReaderVersion: 4 } }, /reader version 4/],
  ])('rejects %j by name, and reads the versions before and after it', async (action, message) => {
    const log = createLog(createAdd('a')).commit(action);
    expect(await getError(log)).toMatchObject({ code: 'UNSUPPORTED_TABLE', message: expect.stringMatching(message) });
    expect(await log.listPaths(0n)).toEqual(['a']);
    expect(await log.commit(createProtocol()).listPaths()).toEqual(['a']);
  });

  test.each([
    ['', /no action/],
    ['{"add":{"path":"a","stats":"secret', /line 1: not JSON/],
    ['\n[]', /line 2: it is not an object/],
    [toJsonLines([createAdd('a', { size: -1 })]), /add.size/],
    [toJsonLines([createRemove('')]), /path/],
    [toJsonLines([createAdd('a', { partitionValues: { p: {} } })]), /partition value/],
    [
      toJsonLines([createAdd('a', { deletionVector: { ...createVector(1).deletionVector, storageType: 'x' } })]),
      /storageType/,
    ],
    [toJsonLines([createMetaData({ partitionColumns: ['gone'] })]), /partition column gone/],
    [Buffer.from(toJsonLines([createAdd('\xff')]), 'latin1'), /UTF-8/],
  ])('names the file and the cause of the corrupt commit %j', async (content, cause) => {
    const error = await getError(createLog().put(`${ONE}.json`, content));
    expect(error).toMatchObject({ code: 'CORRUPT_FILE', location: `${LOG}/${ONE}.json` });
    expect(error.message).toMatch(cause);
    expect(error.message).not.toMatch(/secret|\n/);
  });

  test('names the missing commit', async () => {
    const log = createLog().commit(createAdd('a')).commit(createAdd('b')).dropCommit(1);
    expect(await getError(log)).toMatchObject({ code: 'LOG_GAP', location: `${LOG}/${ONE}.json` });
  });

  test("does not mistake a dropped table's checkpoint for the head of a new one", async () => {
    const log = createLog()
      .commit(createAdd('a'))
      .commit(createAdd('b'))
      .commit(createAdd('c'))
      .checkpoint(buildCheckpointActions('a', 'b', 'c'));
    log.clean(3).dropCommit(3).version = -1;
    expect(await getError(log.commit(...buildCheckpointActions('new')))).toMatchObject({ code: 'LOG_GAP' });
  });

  test('rejects a commit over the size limit without reading it', async () => {
    const log = createLog().commit(createAdd('a'));
    log.store.objects.get(`${LOG}/${ONE}.json`).size = MAX_JSON_FILE_BYTES + 1;
    expect(await getError(log)).toMatchObject({ code: 'LIMIT_EXCEEDED' });
    expect(log.store.takeRequests()).not.toContain('GET 1.json');
  });

  test('rejects an action over the size limit without decoding it', () => {
    // Zero pages that are never written use no memory.
    const parse = () => parseActions('s3://lake/t', 'commit', Buffer.alloc(MAX_ACTION_BYTES + 1));
    expect(parse).toThrow(
      expect.objectContaining({ code: 'LIMIT_EXCEEDED', message: expect.stringMatching(/line 1 .*64 MiB/) }),
    );
  });

  test('rejects a long action with unbounded nesting', async () => {
    const error = await getError(createLog().put(`${ONE}.json`, `{"future":${'['.repeat(2 << 20)}`));
    expect(error).toMatchObject({ code: 'LIMIT_EXCEEDED', location: `${LOG}/${ONE}.json` });
  });

  test('a denied checkpoint is not mistaken for a missing one', async () => {
    const log = createLog(createAdd('a')).checkpoint(buildCheckpointActions('a'));
    const read = log.store.read.bind(log.store);
    log.store.read = async (location, range) => {
      if (location.endsWith('.parquet')) throw new TidemarkError('ACCESS_DENIED', 'denied', { location });
      return read(location, range);
    };
    expect(await getError(log)).toMatchObject({ code: 'ACCESS_DENIED' });
  });

  test('never mixes the files of a table with those of its successor', async () => {
    const log = createLog(createAdd('a')).commit(createAdd('b'));
    const head = await findDeltaHead(ROOT, log.store);
    log
      .drop()
      .commit(...buildCheckpointActions('c'))
      .commit(createAdd('b'));
    await expect(head.open()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  });
});
