import { describe, expect, test } from 'vitest';
import { decodeTableEvent } from '../../lib/events/index.js';
import { mockLake } from '../../lib/testing/index.js';

const location = 's3://lake/warehouse/sales/orders';
const PUT_EVENTS = { command: 'PutEvents' };
const createChange = (p, data_changed = true) => ({ values: { p }, data_changed });

describe.each(['delta', 'iceberg'])('%s', (format) => {
  /** A table whose first commit is pending. `takeEvents` drains, and returns the details that were sent since its last call. */
  async function createTable(options = {}) {
    const lake = mockLake({ intercept: false, export: false, ...options });
    const spec = { format, location, columns: { id: 'long', p: 'string' }, partitionBy: ['p'] };
    const table = await lake.buildTable(spec);
    const first = await table.append([1, 2, 3].map((id) => ({ id, p: id < 3 ? 'a' : 'b' })));
    let takenCount = 0;
    const takeEvents = async (drainOptions = {}) => {
      await lake.drain(drainOptions);
      const events = lake.getEmittedEvents(location).slice(takenCount);
      takenCount += events.length;
      for (const event of events) decodeTableEvent(event, event['detail-type']);
      return events.filter((event) => event['detail-type'] !== 'Table Alert').map(({ detail }) => detail);
    };
    return { lake, spec, table, first, takeEvents };
  }

  async function createPublishedTable(options = {}) {
    const created = await createTable(options);
    await created.takeEvents();
    created.lake.clock.advance(1000);
    return created;
  }

  test.each([true, false])(
    'with manifests: %s, one event covers the commits of a reconciliation',
    async (manifests) => {
      const sources = [{ location: 's3://lake/warehouse', manifests }];
      const { table, first, takeEvents } = await createPublishedTable({ sources });
      await table.append([{ id: 4 }, { id: 5 }]);
      const { snapshotId } = await table.delete(({ p }) => p === 'b');
      expect(await takeEvents()).toEqual([
        {
          version: 1,
          id: expect.any(String),
          instance: 'tidemark',
          table_name: 'sales_orders',
          table_location: location,
          table_id: table.log.tableId,
          format,
          snapshot_id: `${snapshotId}`,
          previous_snapshot_id: `${first.snapshotId}`,
          committed_at: expect.any(String),
          operations: ['append', 'delete'],
          data_changed: true,
          schema_changed: false,
          is_rollback: false,
          is_backfill: false,
          is_blocked: false,
          added_records: 2,
          removed_records: 1,
          live_records: 4,
          partitions: [createChange(null), createChange('b')],
          partitions_truncated: false,
        },
      ]);
    },
  );

  test('compactions, schema changes and rollbacks are reported as such, and repairs not at all', async () => {
    const { lake, table, first, takeEvents } = await createPublishedTable();
    await table.compact();
    const partitions = [createChange('a', false), createChange('b', false)];
    expect(await takeEvents()).toMatchObject([{ operations: ['replace'], data_changed: false, partitions }]);
    lake.clock.advance(1000);
    await table.restore(first);
    expect(await takeEvents()).toMatchObject([{ is_rollback: true, schema_changed: false }]);
    await table.addColumn('note', 'string');
    expect(await takeEvents()).toMatchObject([{ schema_changed: true, data_changed: false, partitions: [] }]);
    await lake.enqueue({ location, full: true });
    expect(await takeEvents()).toEqual([]);
    await table.append([{ id: 4, p: 'c' }]);
    expect(await takeEvents()).toMatchObject([{ partitions: [createChange('c')], partitions_truncated: false }]);
  });

  test('a long list of partitions is truncated to one billing unit', async () => {
    const { table, takeEvents } = await createPublishedTable({ sources: [{ location, manifests: false }] });
    await table.append(Array.from({ length: 200 }, (_, id) => ({ id, p: `${'x'.repeat(400)}${id}` })));
    const [detail] = await takeEvents();
    expect(detail).toMatchObject({ partitions_truncated: true, added_records: 200 });
    expect(detail.partitions.length).toBeGreaterThan(100);
    expect(JSON.stringify(detail).length).toBeLessThan(64_000);
  });

  test('the first commit of a new table is no backfill, but a table that the sweep discovers is', async () => {
    const created = await createTable();
    const partitions = [createChange('a'), createChange('b')];
    const expected = { previous_snapshot_id: null, data_changed: true, partitions, partitions_truncated: false };
    expect(await created.takeEvents()).toMatchObject([{ ...expected, is_backfill: false }]);

    const { lake, table, takeEvents } = await createTable();
    lake.events.length = 0;
    await lake.sweep();
    expect(await takeEvents()).toMatchObject([{ ...expected, is_backfill: true }]);
    await table.append([{ id: 4, p: 'c' }]);
    lake.events.length = 0;
    await lake.sweep();
    expect(await takeEvents()).toMatchObject([{ is_backfill: false, partitions: [createChange('c')] }]);
  });

  test('a crash followed by a commit sends the same event again, and then the next', async () => {
    const { lake, table, takeEvents } = await createPublishedTable();
    await table.append([{ id: 4, p: 'c' }]);
    lake.inject('crash-after', PUT_EVENTS);
    const [sent] = await takeEvents({ waitMs: 0 });
    await table.append([{ id: 5, p: 'd' }]);
    const next = { previous_snapshot_id: sent.snapshot_id, added_records: 1, partitions: [createChange('d')] };
    expect(await takeEvents()).toEqual([sent, expect.objectContaining(next)]);
  });

  test('a failing bus delays no manifest, and loses no partition', async () => {
    const { lake, table, takeEvents } = await createPublishedTable();
    const removeFault = lake.inject('deny', { ...PUT_EVENTS, times: Infinity });
    for (const p of ['c', 'd', 'e']) {
      await table.append([{ id: 4, p }]);
      expect(await takeEvents({ waitMs: 0 })).toEqual([]);
      expect(lake.manifests(location)).toHaveProperty(`p=${p}`);
      expect(await lake.state(location)).toMatchObject({ status: 'current' });
    }
    removeFault();
    const events = await takeEvents();
    expect(events.map(({ partitions }) => partitions)).toEqual([
      [createChange('c')],
      [createChange('d'), createChange('e')],
    ]);
  });

  test('while manifests fail, only the status is announced', async () => {
    const { lake, table, first, takeEvents } = await createPublishedTable();
    const where = ({ input }) => input.Key.endsWith('/manifest');
    const removeFault = lake.inject('deny', { command: 'PutObject', where, times: Infinity });
    await table.append([{ id: 4, p: 'c' }]);
    expect(await takeEvents({ waitMs: 10_000 })).toMatchObject([
      {
        status: 'failing',
        previous_status: 'current',
        reason_code: 'ACCESS_DENIED',
        snapshot_id: `${first.snapshotId}`,
      },
    ]);
    removeFault();
    expect(await takeEvents()).toMatchObject([
      { partitions: [createChange('c')] },
      { status: 'current', previous_status: 'failing', reason: null },
    ]);
  });

  test('a table that is blocked, dropped and created again announces each status', async () => {
    const sources = [{ location: 's3://lake/warehouse', rewrite: false }];
    const { lake, spec, table, takeEvents } = await createPublishedTable({ sources });
    await table.delete(({ id }) => id === 1n, { mergeOnRead: true });
    expect(await takeEvents()).toMatchObject([
      { is_blocked: true, partitions: [createChange('a')] },
      { status: 'blocked' },
    ]);
    for (const object of lake.s3.list(location)) if (!/_tidemark|_symlink/.test(object)) lake.s3.delete(object);
    await lake.enqueue({ location });
    expect(await takeEvents()).toMatchObject([{ status: 'gone', previous_status: 'blocked' }]);
    await (await lake.buildTable(spec)).append([{ id: 1, p: 'z' }]);
    expect(await takeEvents()).toMatchObject([
      { previous_snapshot_id: null, is_backfill: false, partitions: [createChange('z')] },
      { status: 'current', previous_status: 'gone' },
    ]);
  });

  test('a table that cannot be read in the place of a dropped one is announced as failing', async () => {
    const { lake, spec, takeEvents } = await createPublishedTable();
    for (const object of lake.s3.list(location)) if (!/_tidemark|_symlink/.test(object)) lake.s3.delete(object);
    await lake.enqueue({ location });
    expect(await takeEvents()).toMatchObject([{ status: 'gone' }]);
    await (await lake.buildTable(spec)).append([{ id: 1, p: 'z' }]);
    const where = ({ input }) => /\/(_delta_log|metadata)\/.*\.json$/.test(input.Key);
    const removeFault = lake.inject('deny', { command: 'GetObject', where, times: Infinity });
    expect(await takeEvents({ waitMs: 0 })).toMatchObject([{ status: 'failing', previous_status: 'gone' }]);
    removeFault();
    expect(await takeEvents()).toMatchObject([
      { previous_snapshot_id: null, partitions: [createChange('z')] },
      { status: 'current', previous_status: 'failing' },
    ]);
  });

  test('events add two requests to a commit', async () => {
    const countRequests = async (events) => {
      const { lake, table } = await createPublishedTable({ events });
      await table.append([{ id: 4, p: 'a' }]);
      lake.calls.length = 0;
      await lake.drain();
      return lake.requests();
    };
    const without = await countRequests(false);
    const added = { 'events:PutEvents': 1, 'dynamodb:PutItem': without['dynamodb:PutItem'] + 1 };
    expect(without).not.toHaveProperty('events:PutEvents');
    expect(await countRequests(true)).toEqual({ ...without, ...added });
  });
});
