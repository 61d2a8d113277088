import { randomUUID } from 'node:crypto';
import { TidemarkError } from '../../table/errors.js';
import type { TableFormat } from '../../table/snapshot.js';
import { coerceValue, requireColumnType } from './column-values.js';
import type {
  BuiltFile,
  ChangeKind,
  Column,
  ColumnType,
  Content,
  Row,
  StoredRow,
  TableHost,
  Value,
} from './content.js';
import { DeltaWriter } from './delta-writer.js';
import { IcebergWriter } from './iceberg-writer.js';
import { encodeParquetFile } from './parquet-file.js';

export interface TableSpec<Format extends TableFormat = TableFormat> {
  readonly format: Format;
  readonly location: string;
  readonly columns: Readonly<Record<string, ColumnType>>;
  readonly partitionBy?: readonly string[];
  readonly properties?: Readonly<Record<string, string>>;
}

export interface BuiltVersion {
  /** Null before an Iceberg table's first snapshot. */
  readonly snapshotId: bigint | null;
  readonly content: Content;
}

/** Creates an empty table, whose methods each make one commit with real Parquet files. */
export async function buildTable<Format extends TableFormat>(
  spec: TableSpec<Format>,
  host: TableHost,
): Promise<BuiltTable<Format>> {
  const table = new BuiltTable(spec, host);
  await table.commit(table.content, 'create');
  return table;
}

export class BuiltTable<Format extends TableFormat = TableFormat> {
  readonly format: Format;
  readonly location: string;
  /** Format-specific operations, such as log cleanup and snapshot expiry. */
  readonly log: Format extends 'delta' ? DeltaWriter : IcebergWriter;
  /** Every version so far, oldest first. */
  readonly versions: BuiltVersion[] = [];
  content: Content;
  private lastColumnId = 0;
  private hasColumnMapping = false;

  constructor(
    { format, location, columns, partitionBy = [], properties = {} }: TableSpec<Format>,
    private readonly host: TableHost,
  ) {
    this.format = format;
    this.location = location;
    this.log = new (format === 'delta' ? DeltaWriter : IcebergWriter)(location, host) as typeof this.log;
    const createdColumns = Object.entries(columns).map(([name, type]) => this.createColumn(name, type));
    this.content = {
      columns: createdColumns,
      partitionBy: partitionBy.map((name) => requireColumn(createdColumns, name)),
      files: [],
      properties,
    };
  }

  /** The live rows. */
  rows(): Row[] {
    return this.content.files.flatMap(listLiveRows).map((row) => this.toNamedRow(row));
  }

  /** The locations of the live data files. */
  files(): string[] {
    return this.content.files.map(({ path }) => `${this.location}/${path}`).sort();
  }

  /** Writes one file for each partition among the rows. */
  async append(rows: readonly Row[]): Promise<BuiltVersion> {
    return this.commit(await this.withRows(rows), 'append');
  }

  /** Replaces all rows, and with `partitionBy` the partitioning too. */
  async overwrite(rows: readonly Row[], partitionBy?: readonly string[]): Promise<BuiltVersion> {
    const keys = partitionBy?.map((name) => requireColumn(this.content.columns, name)) ?? this.content.partitionBy;
    return this.commit(await this.withRows(rows, { ...this.content, partitionBy: keys, files: [] }), 'overwrite');
  }

  /** Rewrites the files that hold such rows; with `mergeOnRead`, writes deletion vectors or delete files for them. */
  async delete(where: (row: Row) => boolean, { mergeOnRead = false } = {}): Promise<BuiltVersion> {
    const files: BuiltFile[] = [];
    for (const file of this.content.files) {
      const deleted = [...file.rows.entries()]
        .filter(([position, row]) => file.deleted.includes(position) || where(this.toNamedRow(row)))
        .map(([position]) => position);
      if (deleted.length === file.deleted.length) files.push(file);
      else if (mergeOnRead) files.push({ ...file, deleted });
      else files.push(...(await this.writeFiles(listLiveRows({ ...file, deleted }), this.content)));
    }
    return this.commit({ ...this.content, files }, 'delete');
  }

  /** Rewrites the table into one file for each partition. */
  async compact(): Promise<BuiltVersion> {
    const files = await this.writeFiles(this.content.files.flatMap(listLiveRows), this.content);
    return this.commit({ ...this.content, files }, 'compact');
  }

  addColumn(name: string, type: ColumnType): Promise<BuiltVersion> {
    return this.commit({ ...this.content, columns: [...this.content.columns, this.createColumn(name, type)] }, 'alter');
  }

  /** On a Delta table, this turns on column mapping. */
  renameColumn(from: string, to: string): Promise<BuiltVersion> {
    const { columns, partitionBy } = this.content;
    const { id } = requireColumn(columns, from);
    const rename = (column: Column) => (column.id === id ? { ...column, name: to } : column);
    this.hasColumnMapping = true;
    return this.commit(
      { ...this.content, columns: columns.map(rename), partitionBy: partitionBy.map(rename) },
      'alter',
    );
  }

  dropColumn(name: string): Promise<BuiltVersion> {
    const dropped = requireColumn(this.content.columns, name);
    this.hasColumnMapping = true;
    return this.commit(
      { ...this.content, columns: this.content.columns.filter((column) => column !== dropped) },
      'alter',
    );
  }

  setProperties(properties: Readonly<Record<string, string>>): Promise<BuiltVersion> {
    return this.commit({ ...this.content, properties: { ...this.content.properties, ...properties } }, 'alter');
  }

  /** Delta's RESTORE, which also restores the schema, or Iceberg's rollback, which does not. */
  async restore({ snapshotId, content }: BuiltVersion): Promise<BuiltVersion> {
    if (snapshotId === null) throw new TidemarkError('USAGE', 'cannot restore a version whose snapshotId is null');
    const next = this.format === 'delta' ? content : { ...this.content, files: content.files };
    return this.recordVersion(await this.log.restore(snapshotId, next), next);
  }

  /** Commits any content. */
  async commit(next: Content, kind: ChangeKind): Promise<BuiltVersion> {
    return this.recordVersion(await this.log.commit(next, kind), next);
  }

  /** Writes the rows' data files, and returns the content that would include them. */
  async withRows(rows: readonly Row[], content = this.content): Promise<Content> {
    const stored = rows.map((row) => {
      for (const name of Object.keys(row)) requireColumn(content.columns, name);
      return Object.fromEntries(
        content.columns.map(({ id, name, type }) => [id, coerceValue(row[name] ?? null, type, name)]),
      );
    });
    return { ...content, files: [...content.files, ...(await this.writeFiles(stored, content))] };
  }

  private recordVersion(snapshotId: bigint | null, content: Content): BuiltVersion {
    const version = { snapshotId, content };
    this.content = content;
    this.versions.push(version);
    return version;
  }

  private async writeFiles(rows: readonly StoredRow[], { columns, partitionBy }: Content): Promise<BuiltFile[]> {
    const isDelta = this.format === 'delta';
    const rowsByPartition = new Map<string, StoredRow[]>();
    for (const row of rows) {
      const partitionPath = partitionBy
        .map(({ id, storedName }) => `${storedName}=${encodePathValue(row[id] ?? null)}/`)
        .join('');
      if (!rowsByPartition.get(partitionPath)?.push(row)) rowsByPartition.set(partitionPath, [row]);
    }
    const storedColumns = columns.filter(({ id }) => !isDelta || !partitionBy.some((key) => key.id === id));
    const files: BuiltFile[] = [];
    for (const [partitionPath, fileRows] of rowsByPartition) {
      const bytes = encodeParquetFile(
        storedColumns.map(({ id, name, storedName, type }) => {
          const values = fileRows.map((row) => row[id] ?? null);
          // Delta's writers store field ids only under column mapping.
          return {
            id: isDelta && !this.hasColumnMapping ? undefined : id,
            name: isDelta ? storedName : name,
            type,
            values,
          };
        }),
      );
      const path = `${isDelta ? '' : 'data/'}${partitionPath}part-${randomUUID()}.parquet`;
      await this.host.store.write(`${this.location}/${path}`, bytes);
      files.push({ path, size: bytes.length, partitionBy, rows: fileRows, deleted: [] });
    }
    return files;
  }

  private createColumn(name: string, type: ColumnType): Column {
    requireColumnType(type, name);
    const id = ++this.lastColumnId;
    return { id, name, storedName: this.hasColumnMapping ? `col-${id}` : name, type };
  }

  private toNamedRow(row: StoredRow): Row {
    return Object.fromEntries(this.content.columns.map(({ id, name }) => [name, row[id] ?? null]));
  }
}

function listLiveRows({ rows, deleted }: BuiltFile): StoredRow[] {
  return rows.filter((_, position) => !deleted.includes(position));
}

function requireColumn(columns: readonly Column[], name: string): Column {
  const column = columns.find((candidate) => candidate.name === name);
  if (column) return column;
  const remedy = `Its columns are ${columns.map((candidate) => candidate.name).join(', ')}.`;
  throw new TidemarkError('USAGE', `the table has no column ${name}`, { remedy });
}

function encodePathValue(value: Value): string {
  // encodeURIComponent escapes `$`, so no string value collides with this.
  if (value === null) return '$null';
  return encodeURIComponent(value instanceof Date ? value.toISOString().replace('T00:00:00.000Z', '') : String(value));
}
