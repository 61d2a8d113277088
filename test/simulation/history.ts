import { randomUUID } from 'node:crypto';
import { buildTable } from '../../lib/testing/tables/build-table.js';

const COLUMNS = { id: 'long', p: 'string', q: 'int', t: 'timestamp', v: 'string' };
const [ID, P, Q, T, V] = [1, 2, 3, 4, 5];
const LAYOUTS = [[], [P], [P], [P], [P, Q], [Q], [T]];

/** A writer that makes random commits to one location, and the model of what it has committed. */
export class History {
  /** Every content that was ever the table's head, in order. Null while there is no table, or none that can be read. */
  committed = [];
  /** The contents of all snapshots, by table id and snapshot id. */
  snapshots = new Map();
  /** The snapshots that the log still retains completely. */
  inLog = new Set();
  /** No part of the log was ever cleaned, dropped or unreadable. */
  isIntact = true;
  /** The table was dropped at some time, which only the sweep is sure to notice. */
  wasDropped = false;
  table;
  /** Set while a metadata file is written but not yet accepted by the catalog. Calling it completes the commit. */
  swap;
  private pointer;
  private nextId = 0;

  /** `kind` is delta, glue or hadoop. `hazards` weighs the commits that make what a plain reader gets wrong. */
  constructor(
    private readonly lake,
    private readonly random,
    readonly kind,
    readonly name,
    private readonly hazards,
  ) {}

  get location() {
    return `s3://lake/warehouse/db/${this.name}`;
  }

  get head() {
    return this.committed.at(-1);
  }

  /** Applies one random action, and returns its label. */
  async act() {
    if (this.swap) {
      this.swap();
      return 'catalog swap';
    }
    const [, label, action] = this.table
      ? this.random.pickWeighted(this.listOperations().map((c) => [c[0], c]))
      : this.createTable();
    await action();
    const { table } = this;
    const content = table && !table.log.extraFeatures?.length ? table.content : null;
    const { snapshotId = null } = table?.versions.at(-1) ?? {};
    if (snapshotId !== null) this.recordSnapshot(snapshotId, table.content);
    this.swap = () => {
      this.movePointer();
      this.committed.push(content);
      this.swap = undefined;
    };
    if (!this.pointer || this.random.chance(0.7)) this.swap();
    return label;
  }

  private createTable() {
    const create = async () => {
      const register = (file) => {
        this.pointer = file;
      };
      const partitionBy = this.random.pick(LAYOUTS).map((id) => Object.keys(COLUMNS)[id - 1]);
      const format = this.kind === 'delta' ? 'delta' : 'iceberg';
      const store = { write: (...args) => this.lake.s3.put(args[0], args[1]), delete: (keys) => this.delete(keys) };
      const host = { store, now: this.lake.clock.now, register: this.kind === 'glue' ? register : undefined };
      this.table = await buildTable({ format, location: this.location, columns: COLUMNS, partitionBy }, host);
    };
    return [1, 'create', create];
  }

  private listOperations() {
    const { table, random, hazards } = this;
    const { log, content } = table;
    const pickPredicate = () => {
      const remainder = random.below(3);
      return (row) => Number(row.id) % 3 === remainder;
    };
    const [key, value] = [this.getColumnName(P), this.generateValue(P)];
    const pickPartitionKeys = () => random.pick(LAYOUTS).map((id) => this.getColumnName(id));
    const past = table.versions.filter(
      ({ snapshotId }) => this.kind === 'delta' || this.inLog.has(this.getSnapshotKey(snapshotId)),
    );
    const extra = content.columns.find(({ id }) => id > V);
    const renamed = this.getColumnName(random.pick([P, V]));
    const common = [
      [30, 'append', () => table.append(this.generateRows())],
      [6, 'delete', () => table.delete(pickPredicate())],
      [8, 'empty a partition', () => table.delete((row) => row[key] === value)],
      [4, 'overwrite', () => table.overwrite(this.generateRows())],
      [3, 'overwrite with new keys', () => table.overwrite(this.generateRows(), pickPartitionKeys())],
      [content.files.length > 0 ? 8 : 0, 'move rows', () => this.moveRows(pickPredicate())],
      [4, 'compact', () => table.compact()],
      [2, 'set a property', () => table.setProperties({ note: `${random.below(9)}` })],
      [extra ? 0 : 4, 'add a column', () => table.addColumn('w', 'string')],
      [past.length > 0 ? 5 : 0, 'restore', () => table.restore(random.pick(past))],
      [1.5, 'drop', () => this.drop()],
      [14 * hazards, 'delete on read', () => table.delete(pickPredicate(), { mergeOnRead: true })],
      [5 * hazards, 'rename', () => table.renameColumn(renamed, renamed.length > 1 ? renamed[0] : `${renamed}2`)],
      [extra ? 6 * hazards : 0, 'drop a column', () => table.dropColumn('w')],
    ];
    const then = (change, action) => () => {
      Object.assign(log, change);
      return action();
    };
    if (this.kind === 'delta') {
      const toggleFeature = () => {
        this.markLogIncomplete();
        log.extraFeatures = log.extraFeatures.length > 0 ? [] : ['futureFeature'];
        return table.setProperties({});
      };
      return [
        ...common,
        [
          3,
          'replace',
          then({ tableId: randomUUID() }, () => table.overwrite(this.generateRows(), pickPartitionKeys())),
        ],
        [3, 'bare removes', then({ bareRemoves: !log.bareRemoves }, () => table.delete(pickPredicate()))],
        [4, 'other spelling', then({ isoTimestamps: !log.isoTimestamps }, () => table.append(this.generateRows()))],
        [2, 'add files again', then({ content: { ...content, files: [] } }, () => table.commit(content, 'compact'))],
        [3, 'clean the log', () => log.cleanLog().then(() => this.markLogIncomplete())],
        [log.extraFeatures.length > 0 ? 40 : 1.5, 'toggle an unknown feature', toggleFeature],
      ];
    }
    const hasSnapshot = table.versions.at(-1).snapshotId !== null;
    const keys = pickPartitionKeys().map((name) => content.columns.find((column) => column.name === name));
    return [
      ...common,
      [4, 'evolve the spec', () => table.commit({ ...content, partitionBy: keys }, 'alter')],
      [
        3,
        'stage',
        () =>
          table
            .withRows(this.generateRows())
            .then(async (next) => this.recordSnapshot(await log.stageSnapshot(next), next)),
      ],
      [
        this.kind === 'glue' ? 4 : 0,
        'lose a race',
        async () => log.writeLosingCommit(await table.withRows(this.generateRows())),
      ],
      [hasSnapshot ? 3 : 0, 'rewrite manifests', () => this.rewriteManifests()],
      [hasSnapshot ? 3 : 0, 'expire', () => log.expireSnapshots().then(() => this.markLogIncomplete())],
      [4, 'transaction', () => this.commitTransaction()],
    ];
  }

  /** An UPDATE of the columns that can be partition keys. The rows keep their ids. */
  private async moveRows(isSelected) {
    const { table } = this;
    const { content } = table;
    const isAffected = ({ rows }) => rows.some((row) => isSelected({ id: row[ID] }));
    const rows = content.files
      .filter(isAffected)
      .flatMap(({ rows, deleted }) => rows.filter((_, position) => !deleted.includes(position)))
      .map((row) => {
        const getValue = (id) =>
          [P, Q, T].includes(id) && isSelected({ id: row[ID] }) ? this.generateValue(id) : row[id];
        return Object.fromEntries(content.columns.map(({ id, name }) => [name, getValue(id)]));
      });
    const files = content.files.filter((file) => !isAffected(file));
    await table.commit(await table.withRows(rows, { ...content, files }), 'overwrite');
  }

  private async commitTransaction() {
    const { table } = this;
    table.log.isInTransaction = true;
    this.recordSnapshot((await table.overwrite([])).snapshotId, table.content);
    table.log.isInTransaction = false;
    await table.append(this.generateRows());
  }

  private async rewriteManifests() {
    const { table } = this;
    table.versions.push({ snapshotId: await table.log.rewriteManifests(), content: table.content });
  }

  private async drop() {
    this.lake.glue.deleteTable('db', this.name);
    for (const directory of ['_delta_log', 'metadata']) this.delete(this.lake.s3.list(`${this.location}/${directory}`));
    this.table = undefined;
    this.wasDropped = true;
    this.markLogIncomplete();
  }

  /** A writer deletes files only after its commit is accepted. */
  private delete(locations) {
    this.movePointer();
    for (const location of locations) this.lake.s3.delete(location);
  }

  private movePointer() {
    if (this.pointer) this.lake.register(`db.${this.name}`, this.pointer);
    this.pointer = undefined;
  }

  private markLogIncomplete() {
    this.isIntact = false;
    this.inLog.clear();
  }

  private recordSnapshot(snapshotId, content) {
    const key = this.getSnapshotKey(snapshotId);
    if (!this.snapshots.has(key)) this.snapshots.set(key, content);
    if (!this.table.log.extraFeatures?.length) this.inLog.add(key);
  }

  private getSnapshotKey(snapshotId) {
    return `${this.table.log.tableId} ${snapshotId}`;
  }

  private getColumnName(id) {
    return this.table.content.columns.find((column) => column.id === id).name;
  }

  private generateValue(id) {
    if (id === ID) return this.nextId++;
    if (id === P) return this.random.pick(['a', 'b', 'c d/%+=', null]);
    if (id === Q) return this.random.below(2);
    return id === T ? this.random.pick(['2024-01-01T10:00:00Z', '2024-01-01T10:00:00.250Z']) : `text ${this.nextId}`;
  }

  private generateRows() {
    const { columns } = this.table.content;
    return Array.from({ length: 1 + this.random.below(4) }, () =>
      Object.fromEntries(columns.map(({ id, name }) => [name, this.generateValue(id)])),
    );
  }
}
