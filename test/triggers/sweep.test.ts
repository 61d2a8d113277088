import { describe, expect, test } from 'vitest';
import { parseRequestMessage } from '../../lib/aws/sqs/request-message.js';
import { mockLake } from '../../lib/testing/index.js';

const HOUR_MS = 3_600_000;
const WAREHOUSE = 's3://lake/warehouse';
const createLake = (options = {}) => mockLake({ now: Date.UTC(2027, 0), intercept: false, export: false, ...options });
const createRange = (length) => Array.from({ length }, (_, index) => index);
const listPublishedFiles = (lake, { location }) => Object.values(lake.manifests(location)).flat().sort();
const listQueuedRequests = (lake) => lake.queues.background.messages.map(({ body }) => parseRequestMessage(body));

async function buildTable(lake, path, format, name = undefined) {
  const columns = { id: 'long', day: 'int' };
  const table = await lake.buildTable({
    format,
    location: `${WAREHOUSE}/${path}`,
    name,
    columns,
    partitionBy: ['day'],
  });
  await table.append([0, 1].map((day) => ({ id: day, day })));
  return table;
}

async function runSweep(lake, event = {}) {
  lake.calls.length = 0;
  const summary = await lake.sweep(event);
  await lake.drain();
  return summary;
}

describe.each([
  ['delta', undefined, { 's3:HeadObject': 1, 's3:GetObject': 2, 's3:ListObjectsV2': 1 }],
  ['iceberg', undefined, { 's3:HeadObject': 3, 's3:ListObjectsV2': 1 }],
  ['iceberg', 'sales.orders', { 's3:ListObjectsV2': 1 }],
])('an idle %s table with the catalog name %s', (format, name, expectedRequests) => {
  async function createIdleTable() {
    const lake = createLake();
    const table = await buildTable(lake, 'orders', format, name);
    await lake.drain();
    // The first sweep after a build collects garbage.
    lake.clock.advance(3 * HOUR_MS);
    await runSweep(lake);
    lake.clock.advance(HOUR_MS);
    return { lake, table };
  }

  test('costs one LIST for each sweep, and one queued repair for each day', async () => {
    const { lake } = await createIdleTable();
    const queuedRequests = [];
    for (const _ of createRange(24)) {
      lake.calls.length = 0;
      await lake.sweep();
      queuedRequests.push(...listQueuedRequests(lake));
      if (lake.queues.background.messages.length === 0) {
        expect(lake.requests(({ input }) => /orders/.test(JSON.stringify(input)))).toEqual(expectedRequests);
      }
      await lake.drain();
      lake.clock.advance(HOUR_MS);
    }
    expect(queuedRequests.filter(({ repair }) => repair)).toHaveLength(1);
    expect(queuedRequests.length).toBeLessThanOrEqual(2);
  });

  test.each([
    ['a commit whose events were lost', (_, table) => table.append([{ id: 9, day: 9 }])],
    ['a deleted manifest', (lake) => lake.s3.delete(`${WAREHOUSE}/orders/_symlink_format_manifest/day=0/manifest`)],
    [
      'an overwritten manifest',
      (lake) => lake.s3.put(`${WAREHOUSE}/orders/_symlink_format_manifest/day=0/manifest`, ''),
    ],
  ])('recovers from %s at the next sweep', async (_, changeLake) => {
    const { lake, table } = await createIdleTable();
    await changeLake(lake, table);
    lake.events.length = 0;
    await lake.sweep();
    expect(listQueuedRequests(lake).map(({ repair }) => repair)).toEqual([undefined]);
    await lake.drain();
    expect(listPublishedFiles(lake, table)).toEqual(table.files());
  });

  test('is enqueued if the sweep cannot check it', async () => {
    const { lake } = await createIdleTable();
    lake.inject('throttle', { where: ({ input }) => /orders/.test(input.Prefix) });
    await lake.sweep();
    expect(listQueuedRequests(lake)).toHaveLength(1);
  });
});

test('a repair that changes nothing leaves no work for the next sweep', async () => {
  const lake = createLake();
  await buildTable(lake, 'orders', 'delta');
  await lake.drain();
  for (const event of [{}, { repairAll: true }]) {
    lake.clock.advance(3 * HOUR_MS);
    await runSweep(lake, event);
  }
  expect((await lake.ports.states.get(`${WAREHOUSE}/orders`)).outputs.manifests.checkpoint.collectAt).toBeUndefined();
});

test.each([
  ['a lost event', (table) => table.append([{ id: 9, day: 9 }]).then(() => table)],
  ['a conversion to Delta', (_, lake) => buildTable(lake, 'orders', 'delta')],
])('the sweep follows a Hadoop table despite %s', async (_, commit) => {
  const lake = createLake();
  const table = await buildTable(lake, 'orders', 'iceberg');
  await lake.drain();
  await runSweep(lake);
  lake.clock.advance(60_000);
  const expected = await commit(table, lake);
  lake.events.length = 0;
  await runSweep(lake);
  expect(listPublishedFiles(lake, table)).toEqual(expected.files());
});

describe('the catalog', () => {
  test.each([{}, { repairAll: true }])('is listed once for dropped and Hadoop tables: %j', async (event) => {
    const lake = createLake();
    for (const index of createRange(30)) lake.glue.createDatabase(`db${index}`);
    const hadoopTables = [];
    for (const index of createRange(5)) {
      await buildTable(lake, `dropped${index}`, 'iceberg', `db0.t${index}`);
      // Two of the dropped tables have been published.
      if (index < 2) await lake.drain();
      lake.glue.deleteTable('db0', `t${index}`);
      hadoopTables.push(await buildTable(lake, `hadoop${index}`, 'iceberg'));
      await lake.drain();
    }
    hadoopTables.push(await buildTable(lake, 'new_hadoop', 'iceberg'));
    lake.events.length = 0;
    await runSweep(lake, event);
    expect(lake.requests(({ command }) => /GetDatabases|GetTables/.test(command))).toEqual({
      'glue:GetDatabases': 1,
      'glue:GetTables': 30,
    });
    for (const table of hadoopTables) expect(listPublishedFiles(lake, table)).toEqual(table.files());
    expect(lake.glue.tables('tidemark_symlinks')).toHaveLength(6);
  });

  test('is listed again before a table that the sweep missed during its rename is deleted', async () => {
    const lake = createLake();
    const table = await buildTable(lake, 'orders', 'iceberg', 'sales.orders');
    await lake.drain();
    const pointer = lake.glue.table('sales', 'orders').Parameters.metadata_location;
    lake.glue.deleteTable('sales', 'orders');
    await lake.sweep();
    lake.register('archive.orders', pointer);
    lake.events.length = 0;
    await lake.drain();
    expect(await lake.state(table.location)).toMatchObject({ status: 'current', catalogName: 'archive.orders' });
  });

  test("supplies the Glue tables that read a table's manifests", async () => {
    const lake = createLake();
    const { location } = await buildTable(lake, 'orders', 'delta');
    lake.glue.putTable('bi', {
      Name: 'orders',
      StorageDescriptor: { Location: `${location}/_symlink_format_manifest/` },
    });
    await lake.sweep();
    expect(listQueuedRequests(lake)).toMatchObject([{ location, manifestReaders: ['bi.orders'] }]);
  });
});

describe('a plain data set', () => {
  function putDataSet(lake, formatPath) {
    for (const hour of createRange(365 * 24)) {
      const parts = new Date(Date.UTC(2026, 0) + hour * HOUR_MS).toISOString().split(/\D/);
      lake.s3.put(`${WAREHOUSE}/logs/${formatPath(parts)}/part-0.parquet`, '');
    }
  }

  test.each([
    ['Hive partitions', ([year, month, day, hour]) => `year=${year}/month=${month}/day=${day}/hour=${hour}`],
    ['Firehose prefixes', (parts) => parts.slice(0, 4).join('/')],
    ['one level of days', (parts) => `dt=${parts.slice(0, 3).join('-')}/${parts[3]}`],
  ])('with a year of hourly %s costs under 50 requests, and hides no table beside it', async (_, formatPath) => {
    const lake = createLake();
    putDataSet(lake, formatPath);
    await runSweep(lake);
    expect(lake.calls.length).toBeLessThan(50);
    const table = await buildTable(lake, 'logs/summary', 'delta');
    lake.events.length = 0;
    await runSweep(lake);
    expect(listPublishedFiles(lake, table)).toEqual(table.files());
  });

  test.each([
    ['tenant=%', 3],
    ['tenant=%', 120],
    ['env=prod/tenant=%/orders', 30],
    ['2026/%', 30],
  ])('is not assumed of tables at %s (%i)', async (pattern, count) => {
    const lake = createLake();
    for (const index of createRange(count)) {
      lake.s3.put(`${WAREHOUSE}/${pattern.replace('%', index)}/_delta_log/00000000000000000000.json`, '');
    }
    expect((await lake.sweep()).tables).toBe(count);
  });

  test('is searched completely at deployment, and with another sample each hour', async () => {
    const lake = createLake();
    for (const index of createRange(60)) lake.s3.put(`${WAREHOUSE}/tenant=${index}/part-0.parquet`, '');
    lake.s3.put(`${WAREHOUSE}/tenant=7/_delta_log/00000000000000000000.json`, '');
    expect((await lake.sweep({ repairAll: true })).tables).toBe(1);
    const tableCounts = new Set();
    for (const _ of createRange(24)) {
      tableCounts.add((await lake.sweep()).tables);
      lake.clock.advance(HOUR_MS);
    }
    expect(tableCounts).toEqual(new Set([0, 1]));
  });
});

describe('a failure', () => {
  test.each([
    ['of an unknown version', (state) => ({ ...state, version: 99 })],
    ['that is invalid', (state) => ({ ...state, version: undefined })],
  ])('to read one state %s stops no other table', async (_, corruptState) => {
    const lake = createLake();
    const [broken, healthy] = [await buildTable(lake, 'a', 'delta'), await buildTable(lake, 'b', 'delta')];
    await lake.drain();
    const state = await lake.ports.states.get(broken.location);
    await lake.ports.states.compareAndSwap({ ...corruptState(state), revision: 'next' }, state.revision);
    await healthy.append([{ id: 9, day: 9 }]);
    lake.events.length = 0;
    expect(await runSweep(lake)).toMatchObject({ tables: 2, failing: 1 });
    expect(listPublishedFiles(lake, healthy)).toEqual(healthy.files());
    expect(lake.deadLetters()).toEqual([]);
  });

  test.each([
    ['GetDatabases', 'deny'],
    ['GetTables', Object.assign(new Error('Try again.'), { name: 'FederationSourceRetryableException' })],
    ['SendMessageBatch', 'unavailable'],
  ])('of %s fails the sweep after it has published its metrics', async (command, fault) => {
    const lake = createLake();
    await buildTable(lake, 'orders', 'iceberg', 'sales.orders');
    lake.inject(fault, { command });
    await expect(lake.sweep()).rejects.toThrow(command.replace('Batch', ''));
    expect(lake.metrics).toMatchObject({ Tables: [1], FailingTables: [0] });
  });

  test('to list a slow catalog in time stops no known table', async () => {
    const lake = createLake({ pageSize: 1 });
    const table = await buildTable(lake, 'orders', 'delta');
    for (const index of createRange(50)) lake.register(`db${index}.t`, `s3://other/t${index}/metadata/1.metadata.json`);
    await lake.drain();
    await table.append([{ id: 9, day: 9 }]);
    lake.events.length = 0;
    lake.beforeCall(({ command }) => void (command === 'GetTables' && lake.clock.advance(30_000)));
    await expect(lake.sweep()).rejects.toThrow('timed out listing the catalog');
    await lake.drain();
    expect(listPublishedFiles(lake, table)).toEqual(table.files());
  });
});
