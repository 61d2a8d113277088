import { describe, expect, onTestFinished, test } from 'vitest';
import { mockLake } from '../../lib/testing/index.js';
import { encodeParquetFile } from '../../lib/testing/tables/parquet-file.js';
import { runTidemark } from '../cli/run-cli.js';
import { readMetadata, readMirrorColumn } from './read-mirror.js';

const LOCATION = 's3://lake/warehouse/orders';
const DATABASE = 'tidemark_iceberg';
const HOUR_MS = 3_600_000;

async function createMirroredLake(source = {}, { format = 'delta', intercept = false } = {}) {
  const lake = mockLake({
    intercept,
    export: false,
    sources: [{ location: 's3://lake/warehouse', mirror: true, ...source }],
  });
  onTestFinished(() => lake.restore());
  const table = await lake.buildTable({
    format,
    location: LOCATION,
    columns: { id: 'int', p: 'string' },
    partitionBy: ['p'],
  });
  await table.append([1, 2, 3].map((id) => ({ id, p: id < 3 ? 'a' : 'b' })));
  await lake.drain();
  return {
    lake,
    table,
    readIds: (version?, column = 'id') =>
      readMirrorColumn(lake.ports.store, lake.getMirror(LOCATION).metadataLocation, column, version),
    listMirrorObjects: () => lake.s3.list(`${LOCATION}/_tidemark/mirror`),
    async sweep() {
      await lake.sweep();
      await lake.drain();
    },
  };
}

test.each([true, false])('follows deletes and renames without a copy, with manifests: %s', async (manifests) => {
  const { lake, table, readIds, listMirrorObjects } = await createMirroredLake({ manifests });
  await table.delete(({ id }) => id === 1, { mergeOnRead: true });
  await lake.drain();
  const { snapshotId } = await table.renameColumn('id', 'order_id');
  await lake.drain();

  expect(await readIds(undefined, 'order_id')).toEqual([2, 3]);
  expect(await readIds(1)).toEqual([1, 2, 3]);
  expect(listMirrorObjects().filter((location) => location.includes('/copies/'))).toEqual([]);
  expect(await lake.state(LOCATION)).toMatchObject({
    status: 'current',
    reason: undefined,
    published: { snapshotId: `${snapshotId}` },
  });
  expect(lake.glue.table(DATABASE, 'orders').StorageDescriptor.Columns).toEqual([
    { Name: 'order_id', Type: 'int' },
    { Name: 'p', Type: 'string' },
  ]);
});

test('a commit is one refresh with one conditional Glue update, and the mirror is never taken for a table', async () => {
  const { lake, table, sweep } = await createMirroredLake({ manifests: false });
  lake.calls.length = lake.invocations.length = 0;
  await table.append([{ id: 4, p: 'a' }]);
  await lake.drain();
  const mirrorWrites = lake.calls.filter(
    ({ command, input }) => command === 'PutObject' && input.Key.includes('/mirror/'),
  );
  expect(mirrorWrites).toHaveLength(5);
  expect(lake.calls.filter(({ command }) => command === 'UpdateTable').map(({ input }) => input)).toMatchObject([
    { DatabaseName: DATABASE, VersionId: expect.any(String), SkipArchive: true },
  ]);
  expect(lake.invocations.filter(({ function: name }) => name === 'refresh')).toHaveLength(1);

  await sweep();
  expect(new Set(lake.snapshots().map((row) => row.table_location))).toEqual(new Set([LOCATION]));
});

test('an event is sent only after the mirror has the version', async () => {
  const { lake, table } = await createMirroredLake();
  const removeFault = lake.inject('deny', { command: 'UpdateTable', times: Infinity });
  const { snapshotId } = await table.append([{ id: 4, p: 'a' }]);
  await lake.drain({ waitMs: 0 });
  const getLastEvent = () => lake.getEmittedEvents(LOCATION, 'Table Updated').at(-1).detail.snapshot_id;
  expect([(await lake.state(LOCATION)).status, getLastEvent()]).toEqual(['failing', `${snapshotId - 1n}`]);
  removeFault();
  await lake.drain();
  expect([(await lake.state(LOCATION)).status, getLastEvent()]).toEqual(['current', `${snapshotId}`]);
});

test('the sweep expires the snapshots of an idle table, and then deletes their files', async () => {
  const { lake, table, sweep, readIds, listMirrorObjects } = await createMirroredLake();
  await table.delete(({ id }) => id === 1, { mergeOnRead: true });
  await table.compact();
  await lake.drain();
  for (const hours of [8 * 24, 2, 2]) {
    lake.clock.advance(hours * HOUR_MS);
    await sweep();
  }
  expect((await readMetadata(lake.ports.store, lake.getMirror(LOCATION).metadataLocation)).snapshots).toHaveLength(1);
  expect(listMirrorObjects().filter((location) => /deletes|snap-|metadata\.json/.test(location))).toHaveLength(2);
  expect(await readIds()).toEqual([2, 3]);
});

describe('restoration', () => {
  const NOTICE = { status: 'current', reason: { code: 'mirror-restored' } };

  test.each([true, false])(
    "reverts an engine's commit, which keeps Tidemark's parameters: %s",
    async (keepsParameters) => {
      const { lake } = await createMirroredLake({ manifests: false });
      const published = lake.getMirror(LOCATION);
      const { Name, Parameters } = lake.glue.table(DATABASE, 'orders');
      const metadata_location = `${LOCATION}/_tidemark/mirror/metadata/00009-engine.metadata.json`;
      lake.glue.putTable(DATABASE, {
        Name,
        Parameters: { ...(keepsParameters && Parameters), table_type: 'ICEBERG', metadata_location },
      });
      await lake.drain();
      expect(lake.getMirror(LOCATION)).toEqual(published);
      expect(await lake.state(LOCATION)).toMatchObject(NOTICE);
    },
  );

  test.each([true, false])(
    'rebuilds a mirror that was dropped with its files, with manifests: %s',
    async (manifests) => {
      const { lake, readIds, listMirrorObjects, sweep } = await createMirroredLake({ manifests });
      for (const location of listMirrorObjects()) lake.s3.delete(location);
      lake.glue.deleteTable(DATABASE, 'orders');
      await (manifests ? lake.drain() : sweep());
      expect(await readIds(1)).toEqual([1, 2, 3]);
      expect(await lake.state(LOCATION)).toMatchObject(NOTICE);
    },
  );

  test('the sweep rebuilds a mirror whose metadata a lifecycle rule deleted', async () => {
    const { lake, readIds, sweep } = await createMirroredLake();
    lake.s3.delete(lake.getMirror(LOCATION).metadataLocation);
    await sweep();
    expect(await readIds()).toEqual([1, 2, 3]);
  });

  test("leaves a user's own table of the same name, and reports it", async () => {
    const { lake, table } = await createMirroredLake();
    lake.register(`${DATABASE}.orders`, 's3://other/orders/metadata/00000-a.metadata.json');
    await table.append([{ id: 4, p: 'a' }]);
    await lake.drain({ waitMs: 0 });
    expect(lake.glue.table(DATABASE, 'orders').Parameters.metadata_location).toContain('s3://other/');
    expect(await lake.state(LOCATION)).toMatchObject({
      status: 'failing',
      reason: { message: expect.stringContaining('another table') },
    });
  });
});

test('queries fail while the table has a column that Iceberg v2 cannot express', async () => {
  const { lake, readIds, sweep } = await createMirroredLake({ manifests: false });
  const getCommitLocation = (version) => `${LOCATION}/_delta_log/${`${version}`.padStart(20, '0')}.json`;
  const original = `${lake.s3.get(getCommitLocation(0))}`.split('\n').find((line) => line.includes('"metaData"'));
  lake.s3.put(getCommitLocation(2), original.replace('integer', 'variant'));
  await lake.drain();
  await sweep();
  expect(await lake.state(LOCATION)).toMatchObject({
    status: 'blocked',
    reason: { code: 'unsupported-table', message: expect.stringContaining('column id has the type variant') },
  });
  await expect(readIds()).rejects.toThrow('blocked-unsupported-table');

  lake.s3.put(getCommitLocation(3), original);
  await lake.drain();
  expect(await readIds()).toEqual([1, 2, 3]);
  expect(await lake.state(LOCATION)).toMatchObject({ status: 'current', reason: undefined });
});

test.each([
  [true, 'current'],
  [false, 'index-only'],
])('an Iceberg table gets no mirror, and with manifests: %s it is %s', async (manifests, status) => {
  const { lake, listMirrorObjects } = await createMirroredLake({ manifests }, { format: 'iceberg' });
  expect([lake.glue.tables(DATABASE), listMirrorObjects(), (await lake.state(LOCATION)).status]).toEqual([
    [],
    [],
    status,
  ]);
});

describe.each([true, false])('removal, with manifests: %s', (manifests) => {
  test.each([
    ['the table is dropped', ({ table, sweep }) => table.log.drop().then(sweep)],
    ['it is purged', async () => expect(await runTidemark('purge', '--yes')).toMatchObject({ code: 0 })],
    [
      'the option is disabled',
      ({ lake, sweep }) => {
        lake.deployment.sources[0].mirror = false;
        return sweep();
      },
    ],
  ])('%s', async (_, remove) => {
    const context = await createMirroredLake({ manifests }, { intercept: true });
    const { lake, table, listMirrorObjects } = context;
    expect(listMirrorObjects()).not.toEqual([]);
    await remove(context);
    await lake.drain();
    expect([lake.glue.tables(DATABASE), listMirrorObjects()]).toEqual([[], []]);
    expect(table.files().filter((location) => !lake.s3.get(location))).toEqual([]);
  });
});

test.each([true, false])(
  'a file that the sample missed is found in the background, with rewrite: %s',
  async (rewrite) => {
    const { lake, table, readIds } = await createMirroredLake({ manifests: false, rewrite });
    const { content } = await table.append(
      Array.from({ length: 1100 }, (_, index) => ({ id: index + 4, p: `${index}` })),
    );
    const mismatched = `${LOCATION}/${content.files.at(-1).path}`;
    lake.s3.put(mismatched, encodeParquetFile([{ name: 'ID', type: 'int', values: [1103] }]));
    lake.calls.length = 0;
    for (const channel of ['event', 'live']) while (lake.ready().includes(channel)) await lake.step(channel);
    expect(lake.calls.filter(({ input }) => mismatched.endsWith(`/${input.Key}`))).toEqual([]);

    await lake.drain();
    if (rewrite) expect(await readIds()).toContain(1103);
    else
      expect(await lake.state(LOCATION)).toMatchObject({
        status: 'blocked',
        reason: { message: expect.stringContaining('another case') },
      });
    expect(lake.s3.list(`${LOCATION}/_tidemark/mirror/copies`)).toHaveLength(rewrite ? 1 : 0);
  },
);
