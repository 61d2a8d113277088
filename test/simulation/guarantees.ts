import assert from 'node:assert/strict';
import { FAILS, formatValue, queryTable, readManifestLines, readParquetRows } from './engine.js';

const getLiveRows = ({ rows, deleted }) => rows.filter((_, position) => !deleted.includes(position));
const formatRow = (row, columns) => columns.map(({ id }) => formatValue(row[id])).join('|');

/** Returns the rows of `content` by partition, or undefined if `keys` and `columns` lack one of its columns. */
function buildExpectedRows(content, { keys, columns }) {
  if (!content?.columns.every(({ name }) => keys.includes(name) || columns.includes(name))) return undefined;
  // A column that is added later is NULL in the rows that are there.
  const [keyColumns, dataColumns] = [keys, columns].map((names) =>
    names.map((name) => content.columns.find((column) => column.name === name) ?? {}),
  );
  const partitions = new Map();
  for (const row of content.files.flatMap(getLiveRows)) {
    const id = formatRow(row, keyColumns);
    partitions.set(id, [...(partitions.get(id) ?? []), formatRow(row, dataColumns)]);
  }
  return new Map([...partitions].map(([id, rows]) => [id, rows.sort().join('\n')]));
}

/** Asserts that each partition returns one committed version or fails, and never returns to an older version. */
export class QueryMonitor {
  /** No partition may show a version before this one. */
  private floor = 0;
  private readonly floors = new Map();
  private readonly expected = new Map();
  private allowsOlderVersions = false;
  private lastCheck;

  constructor(
    private readonly lake,
    readonly history,
  ) {}

  /** A suspension may publish an older version. */
  allowOlderVersions() {
    this.allowsOlderVersions = true;
    this.floor = 0;
  }

  raiseFloor(version) {
    if (!this.allowsOlderVersions) this.floor = Math.max(this.floor, version);
  }

  /** Reads the table now, and checks the results in call order, because their files take different times to parse. */
  check() {
    const observation = [this.floor, this.history.committed.length, queryTable(this.lake, this.history.location)];
    this.lastCheck = Promise.all([...observation, this.lastCheck]).then(([floor, known, result]) =>
      this.checkResult(floor, known, result),
    );
    return this.lastCheck;
  }

  private checkResult(floor, known, result) {
    const { location, committed } = this.history;
    if (!result) return;
    // A table that is suspended before its first snapshot has no rows, under the schema of a later version.
    if (this.allowsOlderVersions && result.partitions.size === 0 && committed[0]?.files.length === 0) return;
    const layout = `${result.keys};${result.columns}`;
    const versions = committed.slice(0, known).map((content, version) => {
      const key = `${layout};${version}`;
      if (!this.expected.has(key)) this.expected.set(key, buildExpectedRows(content, result));
      return this.expected.get(key);
    });
    for (const id of new Set([...result.partitions.keys(), ...versions.flatMap((rows) => [...(rows?.keys() ?? [])])])) {
      const { rows, lines } = result.partitions.get(id) ?? { rows: '', lines: [] };
      assert(lines, `${location}: partition ${id} is in Glue but has no manifest`);
      if (rows === FAILS) continue;
      const from = this.allowsOlderVersions ? 0 : Math.max(floor, this.floors.get(`${result.keys};${id}`) ?? 0);
      const version = versions.findIndex((expected, n) => n >= from && expected && (expected.get(id) ?? '') === rows);
      assert(version >= 0, `${location} (${layout}): partition ${id} shows no version from ${from} on:\n${rows}`);
      this.floors.set(`${result.keys};${id}`, version);
    }
    checkPartitionsTogether(location, result, versions.slice(floor));
  }
}

/**
 * A query of all the partitions that do not fail finds no row twice, and misses none that those partitions hold in every
 * version that it may see. A row's first value is its id.
 */
function checkPartitionsTogether(location, { partitions }, versions) {
  const listIds = (texts) => texts.flatMap((rows) => (rows ? rows.split('\n').map((row) => row.split('|')[0]) : []));
  const isReadable = (id) => partitions.get(id)?.rows !== FAILS;
  const found = listIds([...partitions].flatMap(([id, { rows }]) => (isReadable(id) ? [rows] : [])));
  assert.equal(new Set(found).size, found.length, `${location}: a query of all partitions finds a row twice`);
  const [first = [], ...others] = versions
    .filter((version) => version)
    .map((version) => listIds([...version].flatMap(([id, rows]) => (isReadable(id) ? [rows] : []))));
  const missed = first.filter((id) => !found.includes(id) && others.every((ids) => ids.includes(id)));
  assert.deepEqual(missed, [], `${location}: a query of all partitions misses rows`);
}

export async function checkPublishedAtRest(lake, history, { rewrite, hazards }) {
  const { location, head, table } = history;
  const { status, reason } = (await lake.state(location)) ?? { status: 'gone' };
  const result = await queryTable(lake, location);
  const allLines = readManifestLines(lake, `${location}/_symlink_format_manifest`) ?? [];
  if (!head) {
    assert.equal(status, table ? 'blocked' : 'gone', reason?.message);
    assert.equal(result, undefined);
    const answering = allLines.filter((line) => !table || lake.s3.get(line));
    assert.deepEqual(answering, []);
    return;
  }

  assert(lake.s3.get(`${location}/_tidemark/keeper.json`), 'the ownership marker is missing');
  const shared = head.files.reduce(
    (keys, { partitionBy }) => keys.filter(({ id }) => partitionBy.some((key) => key.id === id)),
    head.files[0]?.partitionBy ?? head.partitionBy,
  );
  const isKey = ({ id }) => shared.some((key) => key.id === id);
  const listNames = (columns) => columns.map(({ name }) => name);
  assert(result, `${location} fails every query: ${status} ${reason?.message}`);
  assert.deepEqual(result.keys, listNames(head.columns.filter(isKey)));
  assert.deepEqual(result.columns, listNames(head.columns.filter((column) => !isKey(column))));

  const getPartitionId = ({ rows }) => formatRow(rows[0], shared);
  const ids = new Set(shared.length === 0 ? [''] : head.files.map(getPartitionId));
  assert.deepEqual([...result.partitions.keys()].sort(), [...ids].sort());
  const expected = buildExpectedRows(head, result);
  for (const [id, { rows, lines }] of result.partitions) {
    const files = head.files.filter((file) => getPartitionId(file) === id);
    const needsCopies = files.some((file) => file.deleted.length > 0 || !hasCurrentNames(file, head, history));
    if (rows === FAILS && needsCopies && !rewrite) continue;
    assert.equal(rows, expected.get(id) ?? '', `${location}: partition ${id}: ${reason?.message}`);
    if (!hazards || !needsCopies) assert.deepEqual(lines, files.map(({ path }) => `${location}/${path}`).sort());
  }
  const partitions = [...result.partitions.values()];
  assert.deepEqual(allLines.sort(), partitions.flatMap(({ lines }) => lines).sort(), 'a manifest is left over');
  assert.equal(status, partitions.some(({ rows }) => rows === FAILS) ? 'blocked' : 'current', reason?.message);
}

/** Whether no column of the table was renamed, or dropped and added again, since the file was written. */
function hasCurrentNames(file, head, history) {
  if (history.kind === 'delta') return head.columns.every(({ name, storedName }) => name === storedName);
  const contents = [...history.snapshots.values()];
  const { columns } = contents.find(({ files }) => files.some(({ path }) => path === file.path));
  return columns.every((then) => head.columns.every((now) => (now.id === then.id) === (now.name === then.name)));
}

export function checkIndexAtRest(lake, history) {
  const rows = lake.snapshots(history.location);
  const keys = rows.map((row) => `${row.table_id} ${row.snapshot_id}`);
  assert.equal(new Set(keys).size, keys.length);
  if (history.head) for (const key of history.inLog) assert(keys.includes(key), `snapshot ${key} has no row`);

  const sum = (files, measure) => files.reduce((total, file) => total + measure(file), 0);
  for (const row of rows) {
    const findSnapshot = (id) => history.snapshots.get(`${row.table_id} ${id}`);
    // Versions that could not be read are recorded under the id of the next one that could.
    if (row.total_files === null && !history.isIntact) continue;
    const { files } = findSnapshot(row.snapshot_id) ?? assert.fail(`${row.snapshot_id} was never committed`);
    assert.deepEqual(
      [row.total_files, row.total_records, row.total_bytes, row.live_records],
      [files.length, sum(files, (f) => f.rows.length), sum(files, (f) => f.size), files.flatMap(getLiveRows).length],
      `totals of ${row.snapshot_id}`,
    );
    const parent = row.parent_id === null ? { files: [] } : findSnapshot(row.parent_id);
    if (!parent || (row.added_files === null && !history.isIntact)) continue;
    // Where an earlier snapshot was staged, a first one cannot be told from one whose parent was unlinked.
    const unknown = row.parent_id === null && row.sequence_number > 1 ? 0 : null;
    const subtractFiles = (these, others) => these.filter(({ path }) => !others.some((other) => other.path === path));
    const [added, removed] = [subtractFiles(files, parent.files), subtractFiles(parent.files, files)];
    assert.deepEqual(
      [row.added_files, row.added_records, row.removed_files ?? unknown, row.removed_bytes ?? unknown],
      [added.length, sum(added, (f) => f.rows.length), removed.length, sum(removed, (f) => f.size)],
      `changes of ${row.snapshot_id}`,
    );
  }
}

export function checkCopiesDeleted(lake, { location }) {
  const listed = readManifestLines(lake, `${location}/_symlink_format_manifest`) ?? [];
  const copies = lake.s3.list(`${location}/_tidemark/copies`).filter((object) => object.endsWith('.parquet'));
  assert.deepEqual(
    copies.filter((copy) => !listed.includes(copy)),
    [],
  );
}

/** The snapshots that Athena would see this instant. No file may be missing, and no row may come twice. */
export async function readExportedSnapshots(lake) {
  const manifests = lake.s3
    .list(`${lake.deployment.home}/index`)
    .filter((key) => /\/snapshots\/manifests\/.*\/manifest$/.test(key));
  const lines = manifests.flatMap((manifest) => `${lake.s3.get(manifest)}`.split('\n').slice(0, -1));
  const files = lines.map((line) => lake.s3.get(line) ?? assert.fail(`${line} is listed but absent`));
  const rows = (await Promise.all(files.map(readParquetRows))).flat();
  const keys = rows.map((row) => `${row.table_location} ${row.table_id} ${row.snapshot_id}`).sort();
  assert.equal(new Set(keys).size, keys.length, 'Athena sees a row twice');
  return keys;
}

/** Tidemark writes only to its own directories and Glue databases. */
export function checkWrite({ isWrite, permissions }, histories) {
  for (const { action, resource } of isWrite ? permissions : []) {
    if (/^s3:(Put|Delete)/.test(action) && resource.includes(':lake/')) {
      const allowed = histories.flatMap(({ name }) => [`/${name}/_symlink_format_manifest/`, `/${name}/_tidemark/`]);
      assert(
        allowed.some((directory) => resource.includes(`:lake/warehouse/db${directory}`)),
        `${action} on ${resource}`,
      );
    }
    if (action.startsWith('glue:') && resource.includes(':table/'))
      assert.match(resource, /:table\/tidemark(_symlinks|_iceberg)?\//);
  }
}
