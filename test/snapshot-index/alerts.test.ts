import { describe, expect, test } from 'vitest';
import { decodeTableEvent } from '../../lib/events/index.js';
import { DAY_MS, HOUR_MS } from '../../lib/snapshot-index/alerts/observed-schedule.js';
import { ALERT_EVENTS } from '../../lib/snapshot-index/index-tables.js';
import { mockLake } from '../../lib/testing/index.js';
import { readIndexRows } from '../../lib/testing/outputs.js';
import { buildSmallTable, createTemporaryDirectory } from '../cli/local-tables.js';
import { runTidemark } from '../cli/run-cli.js';

const location = 's3://lake/warehouse/sales/orders';
const MINUTE_MS = 60_000;
const createRows = (count) => Array.from({ length: count }, (_, id) => ({ id, note: 'x' }));

async function createTable(format, freshness = undefined) {
  const lake = mockLake({ intercept: false, export: false, sources: [{ location: 's3://lake/warehouse', freshness }] });
  const table = await lake.buildTable({ format, location, columns: { id: 'long', note: 'string' } });
  await table.append(createRows(10));
  const listAlerts = () => lake.getEmittedEvents(location, 'Table Alert');
  let takenCount = 0;
  /** Runs the hourly sweep after `elapsedMs`, and returns the new events as `<type> <state>`. */
  const takeAlerts = async (elapsedMs = 0, sweepEvent = {}) => {
    lake.clock.advance(elapsedMs);
    if (elapsedMs > 0) await lake.sweep(sweepEvent);
    await lake.drain();
    const events = listAlerts().slice(takenCount);
    takenCount += events.length;
    for (const event of events) decodeTableEvent(event, 'Table Alert');
    return events.map(({ detail }) => `${detail.alert_type} ${detail.state}`);
  };
  return {
    lake,
    table,
    takeAlerts,
    listAlerts,
    listRows: () => readIndexRows({ stateTable: lake.dynamo }, ALERT_EVENTS, location),
  };
}

describe.each(['delta', 'iceberg'])('%s', (format) => {
  test('a schedule is learned from the history before deployment', async () => {
    const { lake, table, takeAlerts, listRows } = await createTable(format);
    for (let day = 0; day < 9; day++) {
      lake.clock.advance(DAY_MS);
      await table.append(createRows(1));
    }
    expect(await takeAlerts(25 * HOUR_MS)).toEqual([]);
    await table.compact();
    expect(await takeAlerts(5 * HOUR_MS)).toEqual(['late started']);
    expect(await takeAlerts(HOUR_MS)).toEqual([]);
    await table.append(createRows(1));
    expect(await takeAlerts()).toEqual(['late ended']);
    expect(
      listRows()
        .map(({ ended_at }) => ended_at !== null)
        .sort(),
    ).toEqual([false, true]);
  });

  test('each kind of commit raises its alert once, and ends it once', async () => {
    const { table, takeAlerts, listAlerts } = await createTable(format);
    expect(await takeAlerts(MINUTE_MS)).toEqual([]);
    await table.addColumn('extra', 'long');
    const loaded = await table.append(createRows(10));
    expect(await takeAlerts(MINUTE_MS)).toEqual([]);

    await table.append([]);
    expect(await takeAlerts(MINUTE_MS)).toEqual(['empty_load started']);
    const deleted = await table.delete(({ id }) => id >= 3n);
    expect(await takeAlerts(MINUTE_MS)).toEqual(['large_delete started']);
    expect(listAlerts().at(-1).detail).toMatchObject({
      table_name: 'sales_orders',
      format,
      snapshot_id: `${deleted.snapshotId}`,
      message: `Snapshot ${deleted.snapshotId} removed 70% of the rows, from 20 to 6.`,
    });
    await table.restore(loaded);
    expect(await takeAlerts(MINUTE_MS)).toEqual(['large_delete ended']);

    await table.renameColumn('note', 'remark');
    expect(await takeAlerts(MINUTE_MS)).toEqual(['breaking_schema_change started']);
    expect(listAlerts().at(-1).detail.message).toBe('The schema changed: note was renamed to remark.');
    await table.append([{ id: 1 }]);
    expect(await takeAlerts(MINUTE_MS)).toEqual(['empty_load ended']);
    expect(await takeAlerts(DAY_MS)).toEqual(['breaking_schema_change ended']);
    expect(new Set(listAlerts().map(({ detail }) => detail.alert_id)).size).toBe(3);
  });
});

test('a schedule is learned from a history that is backfilled', async () => {
  const { lake, table, takeAlerts } = await createTable('delta');
  const loadHourly = async (hourCount) => {
    for (let hour = 0; hour < hourCount; hour++) {
      lake.clock.advance(HOUR_MS);
      await table.append([{ id: hour }]);
    }
  };
  // Only the backfill sees a weekend, since a first build replays 20 commits.
  await loadHourly(4);
  lake.clock.advance(2 * DAY_MS);
  await loadHourly(5 * 24);
  expect(await takeAlerts(DAY_MS)).toEqual([]);
  expect(await takeAlerts(DAY_MS + 4 * HOUR_MS)).toEqual(['late started']);
  await loadHourly(1);
  expect(await takeAlerts()).toEqual(['late ended']);
  expect((await lake.ports.states.get(location)).source.activity).toBeUndefined();
});

test('incidents that ended before deployment are not announced', async () => {
  const { lake, table, takeAlerts } = await createTable('delta');
  lake.clock.advance(HOUR_MS);
  await table.delete(() => true);
  for (let day = 0; day < 9; day++) {
    lake.clock.advance(DAY_MS);
    await table.append(createRows(1));
  }
  expect(await takeAlerts(300 * DAY_MS)).toEqual([]);
  expect(await takeAlerts(HOUR_MS)).toEqual([]);
});

describe('with a declared freshness', () => {
  const FRESHNESS = [{ tables: ['sales_*'], maxAge: '30m' }];
  const DUE_ALERTS = { dueAlertsOnly: true };

  test('the frequent check only lists the states until a table is due', async () => {
    const { lake, takeAlerts } = await createTable('delta', FRESHNESS);
    await takeAlerts();
    lake.calls.length = 0;
    expect(await takeAlerts(29 * MINUTE_MS, DUE_ALERTS)).toEqual([]);
    expect(Object.keys(lake.requests())).toEqual(['dynamodb:Query']);
    expect(await takeAlerts(2 * MINUTE_MS, DUE_ALERTS)).toEqual(['late started']);
    lake.calls.length = 0;
    await takeAlerts(3 * MINUTE_MS, DUE_ALERTS);
    expect(Object.keys(lake.requests())).toEqual(['dynamodb:Query']);
  });

  test('loads that arrive later than maxAge continue one alert, until one is on time', async () => {
    const { lake, table, takeAlerts } = await createTable('delta', FRESHNESS);
    await takeAlerts();
    expect(await takeAlerts(HOUR_MS)).toEqual(['late started']);
    for (let load = 0; load < 3; load++) {
      await table.append(createRows(1));
      expect(await takeAlerts(HOUR_MS)).toEqual([]);
    }
    lake.clock.advance(MINUTE_MS);
    await table.append(createRows(1));
    expect(await takeAlerts()).toEqual(['late ended']);
  });

  test('a load whose notification was lost raises no alert', async () => {
    const { lake, table, takeAlerts } = await createTable('delta', FRESHNESS);
    await takeAlerts(20 * MINUTE_MS);
    await table.append(createRows(1));
    lake.events.length = 0;
    expect(await takeAlerts(11 * MINUTE_MS, DUE_ALERTS)).toEqual([]);
  });

  test('dropping the table ends its alert', async () => {
    const { lake, takeAlerts } = await createTable('delta', FRESHNESS);
    expect(await takeAlerts(HOUR_MS)).toEqual(['late started']);
    await lake.ports.store.delete(lake.s3.list(`${location}/_delta_log`));
    expect(await takeAlerts(HOUR_MS)).toEqual(['late ended']);
  });

  test.each(['crash-before', 'crash-after'])('%s any write loses no event and forks none', async (fault) => {
    for (let position = 1, hasCrashed = true; hasCrashed; position++) {
      const { lake, table, takeAlerts, listAlerts, listRows } = await createTable('delta', FRESHNESS);
      await takeAlerts();
      let writeCount = 0;
      lake.beforeCall((call) =>
        call.function === 'refresh' && call.isWrite && ++writeCount === position ? fault : undefined,
      );
      await takeAlerts(HOUR_MS, DUE_ALERTS);
      hasCrashed = writeCount >= position;
      await table.append(createRows(1));
      await takeAlerts();
      const distinct = new Set(listAlerts().map(({ detail }) => JSON.stringify(detail)));
      expect([...distinct].map((detail) => JSON.parse(detail).state)).toEqual(['started', 'ended']);
      expect(listRows()).toHaveLength(2);
    }
  });
});

test('local mode fills the alerts table, and takes freshness as an option', async () => {
  const directory = createTemporaryDirectory();
  const table = await buildSmallTable(`${directory}/orders`);
  await runTidemark('local', directory, '--freshness', '[{"tables":"orders","maxAge":"1d"}]');
  await table.delete(({ region }) => region === 'eu');
  await runTidemark('local', directory);
  const { json } = await runTidemark(
    'sql',
    'SELECT table_name, alert_type, ended_at FROM alerts',
    '--local',
    directory,
    '--json',
  );
  expect(json).toEqual([{ table_name: 'orders', alert_type: 'large_delete', ended_at: null }]);
  expect(await runTidemark('local', directory, '--freshness', '{"maxAge":"x"}')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('maxAge must be a duration'),
  });
});
