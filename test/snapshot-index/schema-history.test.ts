import { describe, expect, test } from 'vitest';
import { diffColumns } from '../../lib/snapshot-index/column-changes.js';
import { COLUMN_CHANGES, PROTOCOL_CHANGES } from '../../lib/snapshot-index/index-tables.js';
import { mockLake } from '../../lib/testing/index.js';
import { readIndexRows } from '../../lib/testing/outputs.js';
import { loadFixture, readCommitObjects } from '../fixtures/fixtures.js';

/** Replays a real writer's commits, and reconciles after each or only after the last. */
async function replayFixture(name, when = 'each') {
  const lake = mockLake({
    intercept: false,
    export: false,
    sources: [{ location: 's3://lake/warehouse', manifests: false }],
  });
  const fixture = loadFixture(name);
  for (const commit of fixture.commits) {
    lake.clock.advance(1000);
    lake.commit(readCommitObjects(fixture, commit));
    if (commit.metadata_location) lake.register(`db.${name}`, commit.metadata_location);
    if (when === 'each') await lake.drain();
  }
  await lake.drain();
  const listRows = (table) => readIndexRows({ stateTable: lake.dynamo }, table, undefined);
  const listChanges = () =>
    listRows(COLUMN_CHANGES).map((row) => `${row.column_path} ${row.change_type} ${row.old_value} ${row.new_value}`);
  return { lake, fixture, listRows, listChanges };
}

test.each(['name', 'id'].flatMap((mode) => ['each', 'last'].map((when) => [mode, when])))(
  "Spark's ALTER statements on Delta with mapping by %s, reconciled after %s commit",
  async (mode, when) => {
    const { listChanges, listRows } = await replayFixture(`delta_column_mapping_${mode}`, when);
    expect(listChanges()).toEqual([
      'spare renamed a spare',
      'a renamed b a',
      'b renamed spare b',
      'note dropped string null',
      'note added null string',
      'address.town renamed city town',
      'items.element.code renamed sku code',
      'area renamed region area',
    ]);
    expect(listRows(COLUMN_CHANGES).map((row) => row.snapshot_id)).toEqual([1n, 2n, 3n, 4n, 5n, 6n, 7n, 8n]);
  },
);

describe("Spark's ALTER statements on Iceberg, which make no snapshot,", () => {
  test('are each recorded once, and not again with the next commit', async () => {
    expect((await replayFixture('iceberg_renames')).listChanges()).toEqual([
      'point.spare renamed x spare',
      'point.x renamed y x',
      'point.y renamed spare y',
      'items.element.code renamed sku code',
      'counts.value.total renamed n total',
      'spare renamed a spare',
      'a renamed b a',
      'b renamed spare b',
      'note dropped string null',
      'note added null string',
      'id type_changed int long',
    ]);
  });

  test('are recorded as their net effect by a first build', async () => {
    expect((await replayFixture('iceberg_renames', 'last')).listChanges().sort()).toEqual([
      'a renamed b a',
      'b renamed a b',
      'counts.value.total renamed n total',
      'id type_changed int long',
      'items.element.code renamed sku code',
      'note added null string',
      'note dropped string null',
      'point.x renamed y x',
      'point.y renamed x y',
    ]);
  });
});

test('enabling column mapping changes the protocol and no column, and a rebuild repeats no row', async () => {
  const { lake, fixture, listChanges, listRows } = await replayFixture('delta_column_mapping_upgraded');
  await lake.enqueue({ location: fixture.location, full: true });
  await lake.drain();
  expect(listChanges()).toEqual(['label renamed name label']);
  expect(listRows(PROTOCOL_CHANGES)).toMatchObject([
    { snapshot_id: 1n, old_value: 'reader 1, writer 2', new_value: expect.stringMatching(/^reader 2, writer [57]/) },
  ]);
});

const createDecimal = (precision, scale) => ({ kind: 'decimal', precision, scale });

// The widenings are those of Delta's type widening and of Iceberg's type promotion.
test.each([
  ['int', 'long', false],
  ['float', 'double', false],
  ['int', 'double', false],
  ['date', 'timestamp', false],
  [createDecimal(5, 2), createDecimal(7, 3), false],
  ['int', createDecimal(12, 2), false],
  ['long', 'int', true],
  ['long', 'double', true],
  ['int', 'string', true],
  [createDecimal(5, 2), createDecimal(5, 3), true],
  ['timestamp', 'timestamptz', true],
])('whether a change from %j to %j is breaking: %s', (before, after, is_breaking) => {
  const createColumns = (type) => [{ name: 'a', type: typeof type === 'string' ? { kind: type } : type }];
  expect(diffColumns(createColumns(before), createColumns(after))).toMatchObject([
    { change_type: 'type_changed', is_breaking },
  ]);
});

test("PyIceberg's overwrite has one intermediate snapshot, whose successor starts from its parent", async () => {
  const { lake } = await replayFixture('iceberg_sql_catalog');
  const rows = lake.snapshots();
  expect(rows.map((row) => [row.is_intermediate, row.made_current_at !== null])).toEqual([
    [false, true],
    [false, true],
    [true, false],
    [false, true],
  ]);
  expect(rows.map((row) => row.base_id)).toEqual([null, null, null, rows[1].snapshot_id]);
  expect(lake.getEmittedEvents(undefined, 'Table Alert')).toEqual([]);
});
