import assert from 'node:assert/strict';

/** A renamed column keeps its first letter. */
const COLUMN_IDS = { i: 1, p: 2, q: 3, t: 4 };
const PROBLEM_STATUSES = ['failing', 'blocked', 'gone'];

const getFiles = (history, { table_id, snapshot_id }) => history.snapshots.get(`${table_id} ${snapshot_id}`)?.files;
const formatValue = (value) =>
  value instanceof Date
    ? value
        .toISOString()
        .replace('T', ' ')
        .replace(/\.?0*Z$/, '')
    : (value?.toString() ?? null);
const getPartitionId = (row, keys) => JSON.stringify(keys.map((key) => formatValue(row[COLUMN_IDS[key[0]]])));

/** Guarantees 2 and 4: when an event is sent, its snapshot is a commit, and no partition shows an older version. */
export async function checkSentEvents({ command, input }, watches) {
  for (const { DetailType, Detail } of command === 'PutEvents' ? input.Entries : []) {
    const detail = JSON.parse(Detail);
    if (DetailType !== 'Table Updated' || detail.snapshot_id === null) continue;
    const watch = watches.find(({ history }) => history.location === detail.table_location);
    const files = getFiles(watch.history, detail);
    const version = watch.history.committed.findIndex((content) => content && content.files === files);
    assert(version >= 0, `the announced snapshot ${detail.snapshot_id} was never the head`);
    watch.raiseFloor(version);
    await watch.check();
  }
}

/** The events of a table form a chain that ends at its head and its status, and names the partitions that changed. */
export async function checkEventsAtRest(lake, history) {
  const eventsById = new Map();
  for (const { 'detail-type': type, detail } of lake.getEmittedEvents(history.location)) {
    if (!eventsById.has(detail.id)) eventsById.set(detail.id, { type, detail });
    assert.deepEqual(detail, eventsById.get(detail.id).detail, 'an event changed when it was sent again');
  }
  let lastUpdate = null;
  let lastStatus = null;
  let wasGone = false;
  for (const { type, detail } of eventsById.values()) {
    if (type === 'Table Status Changed') {
      if (PROBLEM_STATUSES.includes(lastStatus)) assert.equal(detail.previous_status, lastStatus);
      lastStatus = detail.status;
      wasGone ||= lastStatus === 'gone';
    } else if (type === 'Table Updated') {
      const startsChain = wasGone && detail.previous_snapshot_id === null;
      if (!startsChain)
        assert.equal(detail.previous_snapshot_id, lastUpdate?.snapshot_id ?? null, 'the chain is broken');
      checkPartitions(history, startsChain ? undefined : lastUpdate, detail);
      [lastUpdate, wasGone] = [detail, false];
    }
  }

  const { snapshotId = null } = history.table?.versions.at(-1) ?? {};
  if (history.head && snapshotId !== null) {
    const announced = `${lastUpdate?.table_id} ${lastUpdate?.snapshot_id}`;
    assert.equal(announced, `${history.table.log.tableId} ${snapshotId}`, 'the head was not announced');
  }
  const { status, tableId } = (await lake.state(history.location)) ?? {};
  // A table that was dropped before it was ever read or announced has no events.
  if (status === 'gone' && tableId === undefined && lastStatus === null) return;
  const keepProblem = (value) => (PROBLEM_STATUSES.includes(value) ? value : undefined);
  assert.equal(keepProblem(lastStatus), keepProblem(status), 'the status was not announced');
}

function checkPartitions(history, previous, detail) {
  if (detail.partitions_truncated) return assert(detail.data_changed);
  const [before, after] = [previous, detail].map((event) => (event && getFiles(history, event)) ?? []);
  const keys = Object.keys(detail.partitions[0]?.values ?? {});
  const announced = detail.partitions
    .filter(({ data_changed }) => data_changed)
    .map(({ values }) => JSON.stringify(Object.values(values)));
  assert.equal(detail.data_changed, announced.length > 0);

  const listRows = (files) => files.flatMap(({ rows, deleted }) => rows.filter((_, index) => !deleted.includes(index)));
  for (const row of listDifference(listRows(before), listRows(after))) {
    const id = getPartitionId(row, keys);
    assert(announced.includes(id), `${detail.snapshot_id}: the changed partition ${id} was not announced`);
  }

  // Several commits may lie between two events, and one may undo another.
  const { committed } = history;
  const first = committed.findIndex((content) => content?.files === before);
  const last = committed.findLastIndex((content) => content?.files === after);
  const states = [
    before,
    ...committed.slice(Math.max(first, 0), last + 1).map((content) => content?.files ?? []),
    after,
  ];
  const touchedFiles = states.slice(1).flatMap((files, index) => listDifference(states[index], files));
  // A file that was written under other keys has null for those that it lacks.
  const pickKeyValues = (row, partitionBy) => Object.fromEntries(partitionBy.map(({ id }) => [id, row[id]]));
  const touched = touchedFiles.flatMap(({ rows, partitionBy }) =>
    rows.flatMap((row) => [row, pickKeyValues(row, partitionBy)].map((values) => getPartitionId(values, keys))),
  );
  for (const id of announced) assert(touched.includes(id), `${detail.snapshot_id}: partition ${id} did not change`);
}

function listDifference(a, b) {
  return [...a.filter((item) => !b.includes(item)), ...b.filter((item) => !a.includes(item))];
}
