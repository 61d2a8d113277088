import { randomBytes } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { parquetMetadata } from 'hyparquet';
import { ByteWriter } from 'hyparquet-writer';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { describe, expect, test } from 'vitest';
import { openParquet } from '../../lib/table/parquet.js';
import { buildCheckpoint } from './checkpoint-file.js';
import {
  buildCheckpointActions,
  createAdd,
  createLog,
  createMetaData,
  createProtocol,
  createRemove,
  createVector,
  getRelativePaths,
  LOG,
  padVersion,
  ROOT,
  toJsonLines,
} from './log-writer.js';
import { collectAll, compareByPath, readLiveFiles } from './read-log.js';

const UUID = '80a083e8-7026-4e79-81be-64bd76c43a11';
const getCheckpointName = (suffix) => `${padVersion(1)}.checkpoint.${suffix}`;
const getPartName = (index, count) => getCheckpointName(`${padVersion(index, 10)}.${padVersion(count, 10)}.parquet`);
const createTwoCommitLog = () => createLog(createAdd('a')).commit(createAdd('b'));

describe('kinds of checkpoint', () => {
  const sidecars = {
    '_sidecars/one 1.parquet': buildCheckpoint([createAdd('a'), createRemove('old')]),
    '_sidecars/two.parquet': buildCheckpoint([createAdd('b')]),
  };
  const top = [
    ...buildCheckpointActions(),
    { sidecar: { path: 'one%201.parquet' } },
    { sidecar: { path: 's3://old/_sidecars/two.parquet' } },
  ];

  test.each([
    ['classic', { [getCheckpointName('parquet')]: buildCheckpoint(buildCheckpointActions('a', 'b')) }],
    [
      'multi-part',
      {
        [getPartName(1, 3)]: buildCheckpoint([createAdd('a')]),
        [getPartName(2, 3)]: buildCheckpoint([createProtocol()]),
        [getPartName(3, 3)]: buildCheckpoint([createAdd('b'), createMetaData()]),
        [getPartName(1, 4)]: buildCheckpoint([createAdd('of an unfinished attempt')]),
      },
    ],
    [
      'V2 in JSON',
      { [getCheckpointName(`${UUID}.json`)]: toJsonLines([...buildCheckpointActions('a', 'b'), createRemove('a')]) },
    ],
    ['V2 in JSON with sidecars', { [getCheckpointName(`${UUID}.json`)]: toJsonLines(top), ...sidecars }],
    ['V2 in Parquet with sidecars', { [getCheckpointName(`${UUID}.parquet`)]: buildCheckpoint(top), ...sidecars }],
    ['V2 under the classic name', { [getCheckpointName('parquet')]: buildCheckpoint(top), ...sidecars }],
  ])('%s', async (_, files) => {
    const log = createTwoCommitLog().clean(1);
    for (const [name, content] of Object.entries(files)) log.put(name, content);
    expect(await log.listPaths()).toEqual(['a', 'b']);
    expect(await log.commit(createRemove('a'), createAdd('c')).listPaths()).toEqual(['b', 'c']);
  });

  test('a missing sidecar is an error, not a smaller table', async () => {
    const log = createTwoCommitLog()
      .put(getCheckpointName('parquet'), buildCheckpoint(top))
      .put('_sidecars/two.parquet', sidecars['_sidecars/two.parquet']);
    await expect(log.listFiles()).rejects.toMatchObject({
      code: 'OBJECT_NOT_FOUND',
      location: `${LOG}/_sidecars/one 1.parquet`,
    });
  });

  test.each([
    ['a missing part', getPartName(1, 2), buildCheckpoint(buildCheckpointActions('a'))],
    ['no bytes', getCheckpointName('parquet'), ''],
    ['no footer', getCheckpointName('parquet'), buildCheckpoint(buildCheckpointActions('a')).slice(0, -9)],
  ])('one with %s is skipped while the commits remain', async (_, name, content) => {
    const log = createTwoCommitLog().put(name, content).writeLastCheckpoint();
    expect(await log.listPaths()).toEqual(['a', 'b']);
    const code = _ === 'no footer' ? 'CORRUPT_FILE' : 'LOG_GAP';
    await expect(log.clean(1).listFiles()).rejects.toMatchObject({ code });
  });

  test.each([
    '',
    '{"vers',
    '\ufeff{"version": 1}\r\n',
    '{"version":0}',
    '{"version":2}',
    '{"version":900}',
    '{"version":-1}',
  ])('a _last_checkpoint of %j does not change the result', async (content) => {
    const log = createTwoCommitLog()
      .checkpoint(buildCheckpointActions('a', 'b'))
      .commit(createAdd('c'))
      .clean(1)
      .put('_last_checkpoint', content);
    expect(await log.listPaths()).toEqual(['a', 'b', 'c']);
  });

  test.each([
    ['LIMIT_EXCEEDED', 'more values than the limit', 2n ** 40n],
    ['CORRUPT_FILE', 'fewer rows than its pages hold', 3n],
  ])('is %s with a footer that states %s', async (code, _, rows) => {
    const file = Buffer.from(buildCheckpoint(buildCheckpointActions('a', 'b')));
    const metadata = parquetMetadata(file);
    const [group] = metadata.row_groups;
    metadata.num_rows = group.num_rows = rows;
    if (code === 'LIMIT_EXCEEDED') for (const { meta_data } of group.columns) meta_data.num_values = rows;
    const writer = new ByteWriter();
    writer.appendBytes(file.subarray(0, -8 - metadata.metadata_length));
    writeMetadata(writer, metadata);
    writer.appendBytes(Buffer.from('PAR1'));
    await expect(
      createTwoCommitLog().put(getCheckpointName('parquet'), writer.getBuffer()).clean(1).listFiles(),
    ).rejects.toMatchObject({
      code,
      message: expect.stringMatching(/too many rows|over the limit/),
    });
  });

  test('a page that states more than 128 MiB is rejected before it is inflated', async () => {
    const file = Buffer.from(buildCheckpoint(buildCheckpointActions('a')));
    const [{ meta_data: chunk }] = parquetMetadata(file).row_groups[0].columns;
    // In a page header, the type takes two bytes and is followed by the tag and the zigzag varint of the inflated size.
    const size = Number(chunk.dictionary_page_offset ?? chunk.data_page_offset) + 3;
    const writer = new ByteWriter();
    writer.appendVarInt(2 * (2 ** 27 + 1));
    const stated = Buffer.from(writer.getBuffer());
    // The header grows at the cost of the page's last bytes, so that no other offset moves.
    const end = size - 3 + Number(chunk.total_compressed_size);
    file.copy(file, size + stated.length, size + 1, end - stated.length + 1);
    stated.copy(file, size);
    await expect(
      createTwoCommitLog().put(getCheckpointName('parquet'), file).clean(1).listFiles(),
    ).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
      message: expect.stringMatching(/a page is over the limit of 128 MiB/),
    });
  });

  test('a footer of more than 256 MiB is rejected before it is read', async () => {
    const trailer = Buffer.from('....PAR1');
    trailer.writeUInt32LE(2 ** 28);
    const ranges = [];
    const read = async (location, range) => ranges.push(range) && { location, bytes: trailer, size: 2 ** 29, etag: '' };
    await expect(openParquet({ read }, 'checkpoint')).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    expect(ranges).toEqual([{ last: expect.any(Number) }]);
  });

  test('a page that inflates past its stated size is rejected', async () => {
    const oversized = gzipSync(Buffer.alloc(8 << 20));
    const log = createTwoCommitLog().checkpoint(buildCheckpointActions('a'), {
      codec: 'GZIP',
      compressors: { GZIP: () => oversized },
    });
    await expect(log.clean(1).listFiles()).rejects.toMatchObject({ code: 'CORRUPT_FILE' });
  });
});

describe('Parquet layouts', () => {
  const COUNT = 9000;
  const expected = Array.from({ length: COUNT }, (_, n) => ({
    path: `${ROOT}/é${n}`,
    partition: { values: [n % 7 === 0 ? null : `p${n % 300}`, n % 3 === 0 ? null : 'q'] },
    size: 2 ** 33 + n,
    records: n % 5 === 0 ? null : n,
    ...(n % 11 === 1 && { vector: { kind: 'vector', records: 1, path: 's3://lake/dv.bin', offset: n, length: 42 } }),
  }));
  const actions = expected.flatMap(({ partition, size, records }, n) => {
    const [p, q] = partition.values;
    const stats =
      n % 2
        ? { stats: JSON.stringify({ numRecords: records }) }
        : { stats: null, stats_parsed: { numRecords: records } };
    const file = createAdd(`é${n}`, {
      partitionValues: q ? { q, p } : p ? { p } : {},
      size,
      ...stats,
      ...(n % 11 === 1 && createVector(n)),
    });
    return n === 8500
      ? [createProtocol(), file, createMetaData({ partitionColumns: ['p', 'q'] })]
      : n % 50
        ? [file]
        : [createRemove('x'), file];
  });

  test.each([
    { codec: 'SNAPPY', pageSize: 700 },
    { codec: 'GZIP', rowGroupSize: 1000, statistics: false },
    { codec: 'BROTLI', rowGroupSize: 100_000 },
    { codec: 'UNCOMPRESSED', rowGroupSize: 100_000, pageSize: 5000, encoding: 'PLAIN' },
  ])('reads %j', async (options) => {
    const files = await createLog().checkpoint(actions, options).listFiles();
    expect(JSON.stringify(files)).toBe(JSON.stringify(expected.toSorted(compareByPath)));
    expect(new Set(files.map(({ partition }) => partition)).size).toBe(
      new Set(expected.map(({ partition }) => String(partition.values))).size,
    );
  });

  test('a file with a deletion vector has its record count even when counts are skipped', async () => {
    const log = createLog().checkpoint([...buildCheckpointActions('a'), createAdd('b', createVector(1))]);
    const files = await readLiveFiles(await log.open(), { skip: ['records'] });
    expect(files[1]).toMatchObject({ records: 3, vector: { records: 1 } });
  });

  test('streams a column longer than a window, and fetches statistics only when counts are requested', async () => {
    const bound = randomBytes(1500).toString('hex');
    const adds = Array.from({ length: 3000 }, (_, n) =>
      createAdd(`f${n}`, { stats: `{"numRecords":${n},"minValues":{"q":"${bound}"}}` }),
    );
    const log = createLog().checkpoint([...buildCheckpointActions(), ...adds], {
      codec: 'UNCOMPRESSED',
      rowGroupSize: 100_000,
    });
    const version = await log.open();
    expect(getRelativePaths(await readLiveFiles(version, { skip: ['records'] }))).toHaveLength(3000);
    expect(log.store.bytesRead).toBeLessThan(1 << 20);

    const files = (await collectAll(version.liveFiles())).flatMap((batch) => batch.files);
    expect(files.map(({ records }) => records)).toEqual([...adds.keys()]);
    expect(log.store.bytesRead).toBeGreaterThan(8 << 20);
  });
});
