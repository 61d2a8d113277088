import type { DuckDBConnection } from '@duckdb/node-api';
import type { EqualityDeletes, PositionDeletes } from '../table/data-file.js';
import { createCorruptFileError } from '../table/errors.js';
import type { DataType, Field, PrimitiveKind } from '../table/schema.js';
import { BlockedError, projectOrBlock } from './blocking.js';
import type { CopyJob } from './copy-job.js';
import { quoteSqlString } from './duckdb.js';
import { findFieldPath } from './field-path.js';
import { buildScanSql, type LocalParquet, POSITION_COLUMN } from './local-parquet.js';
import { resolveTargetPath } from './position-targets.js';
import type { Member, ValueSource } from './projection.js';
import type { RowMask } from './row-mask.js';
import type { StoredField, StoredType } from './stored-fields.js';
import { buildColumnSql, getColumnAlias } from './value-sql.js';

type DeleteTarget = Pick<CopyJob, 'from' | 'comparedColumns' | 'constants' | 'targetedDeletePaths'>;

export interface FetchedDeletes {
  readonly deletes: PositionDeletes | EqualityDeletes;
  readonly file: LocalParquet;
}

/** Returns a query of `selectList` over `files`, which have one schema. */
export type KeyLoader = (selectList: string, files: readonly LocalParquet[]) => Promise<string> | string;

/** Adds to `mask` the rows of `data` that the delete files remove. Reads only the compared columns of `data`. */
export async function applyDeleteFiles(
  connection: DuckDBConnection,
  job: DeleteTarget,
  data: LocalParquet,
  fetched: readonly FetchedDeletes[],
  mask: RowMask,
  loadKeys: KeyLoader = (selectList, files) => `SELECT ${selectList} FROM ${buildScanSql(files)}`,
): Promise<void> {
  // Upserts leave thousands of small delete files with one schema, which one query can read together.
  const groups = new Map<string, FetchedDeletes & { files: LocalParquet[] }>();
  for (const entry of fetched) {
    const schemaKey = getSchemaKey(entry);
    if (!groups.get(schemaKey)?.files.push(entry.file)) groups.set(schemaKey, { ...entry, files: [entry.file] });
  }
  for (const { deletes, file, files } of groups.values()) {
    const query =
      deletes.kind === 'position'
        ? await buildPositionsSql(connection, job, deletes, file, files)
        : await buildMatchesSql(job, data, deletes, file, (selectList) => loadKeys(selectList, files));
    for await (const chunk of await connection.stream(query)) mask.delete(chunk.getColumnValues(0) as number[]);
  }
}

const schemaKeys = new WeakMap<FetchedDeletes, string>();

function getSchemaKey(entry: FetchedDeletes): string {
  const { deletes, file } = entry;
  const schemaKey =
    schemaKeys.get(entry) ??
    JSON.stringify([deletes.kind === 'equality' ? deletes.fieldIds : deletes.moved, file.fields]);
  schemaKeys.set(entry, schemaKey);
  return schemaKey;
}

async function buildPositionsSql(
  connection: DuckDBConnection,
  { from: target, targetedDeletePaths = [] }: DeleteTarget,
  deletes: PositionDeletes,
  file: LocalParquet,
  files: readonly LocalParquet[],
): Promise<string> {
  const scan = buildScanSql(files);
  const findColumn = (name: string) => {
    const index = file.fields.findIndex((field) => field.name === name);
    if (index < 0) throw createCorruptFileError(file.location, `it has no column ${name}`);
    return { sql: getColumnAlias(index), kind: file.fields[index]?.type.kind };
  };
  const path = findColumn('file_path');
  const pathSql = path.kind === 'text' ? path.sql : `decode(${path.sql})`;
  const recorded = (await connection.runAndReadAll(`SELECT DISTINCT ${pathSql} FROM ${scan}`)).getRows();
  const rawPaths = recorded.map(String).filter((rawPath) => resolveTargetPath(rawPath, deletes) === target);
  // The paths were changed in the metadata but not in the delete files, so the deleted rows would reappear.
  const staleFile = rawPaths.length === 0 && files.find(({ location }) => targetedDeletePaths.includes(location));
  if (staleFile)
    throw new BlockedError(
      'copy-failed',
      `${staleFile.location} does not name ${target}, as the metadata says it does`,
    );
  const position = findColumn('pos').sql;
  const isTarget = `${pathSql} IN (${rawPaths.map(quoteSqlString).join(', ') || 'NULL'})`;
  return `SELECT CAST(${position} AS DOUBLE) FROM ${scan} WHERE ${isTarget} AND ${position} IS NOT NULL`;
}

async function buildMatchesSql(
  job: DeleteTarget,
  data: LocalParquet,
  deletes: EqualityDeletes,
  file: LocalParquet,
  selectDeletedKeys: (selectList: string) => ReturnType<KeyLoader>,
): Promise<string> {
  if (deletes.fieldIds.length === 0) throw createCorruptFileError(file.location, 'it has no equality field ids');
  const keys = deletes.fieldIds.map((id) => {
    const column = findComparedColumn(id, job, data, file);
    const deleted = buildKeySql(column, file, {});
    if (deleted.isConstant)
      throw createCorruptFileError(file.location, `it lacks field ${id}, one of its equality fields`);
    return { stored: buildKeySql(column, data, job.constants).sql, deleted: deleted.sql };
  });
  const buildSelectList = (side: 'stored' | 'deleted') =>
    keys.map((key, index) => `${key[side]} AS key${index}`).join(', ');
  return `SELECT CAST(at_row AS DOUBLE)
    FROM (SELECT ${POSITION_COLUMN} AS at_row, ${buildSelectList('stored')} FROM ${buildScanSql([data])}) AS stored
    SEMI JOIN (${await selectDeletedKeys(buildSelectList('deleted'))}) AS deleted
    ON ${keys.map((_key, index) => `stored.key${index} IS NOT DISTINCT FROM deleted.key${index}`).join(' AND ')}`;
}

/** Returns the column that contains field `id`, with each struct pruned to the member on the path to it. */
function findComparedColumn(id: number, job: DeleteTarget, data: LocalParquet, deleteFile: LocalParquet): Field {
  const path = findFieldPath(job.comparedColumns, id) ?? findDroppedFieldPath(id, job, data, deleteFile);
  return path.reduceRight((member, parent) => ({ ...parent, type: { kind: 'struct', fields: [member] } }));
}

/** A dropped field is described only by the delete file, and can be matched only by id. */
function findDroppedFieldPath(id: number, job: DeleteTarget, data: LocalParquet, deleteFile: LocalParquet): Field[] {
  const path = findFieldPath<StoredField>(deleteFile.fields, id);
  if (!path) throw createCorruptFileError(deleteFile.location, `it lacks field ${id}, one of its equality fields`);
  if (data.fields.every((field) => field.id === undefined) && !Object.hasOwn(job.constants, id)) {
    const detail = `${data.location} has no field ids, and ${deleteFile.location} deletes by a column that was dropped`;
    throw new BlockedError('copy-failed', detail);
  }
  const typeInData = findFieldPath<StoredField>(data.fields, id)?.at(-1)?.type;
  return path.map(({ name, id, type }) => ({ name, id, storedNames: [], type: getWidestType(type, typeInData) }));
}

/** Returns a type that can hold both files' values, whichever of them predates a type promotion. */
function getWidestType(type: StoredType, other: StoredType | undefined): DataType {
  if (type.kind === 'decimal') return { ...type, precision: 38 };
  if (type.kind === 'date' && other?.kind === 'timestamp') return { kind: 'timestamp' };
  return { kind: WIDEST_KINDS[type.kind] ?? 'unknown' };
}

const WIDEST_KINDS: Partial<Record<StoredType['kind'], PrimitiveKind>> = {
  boolean: 'boolean',
  int: 'long',
  long: 'long',
  float: 'double',
  double: 'double',
  text: 'string',
  bytes: 'binary',
  uuid: 'uuid',
  date: 'date',
  time: 'time',
  timestamp: 'timestamp',
  int96: 'timestamp',
};

/** Returns the SQL for a compared field's value in `file`, normalized across Parquet annotations. */
function buildKeySql(
  column: Field,
  file: LocalParquet,
  constants: CopyJob['constants'],
): { sql: string; isConstant: boolean } {
  const [member] = projectOrBlock(file.location, [column], file.fields, constants).columns as [Member];
  let sql = buildColumnSql(member);
  let source: ValueSource = member.source;
  let { type } = column;
  while (type.kind === 'struct' && type.fields[0]) {
    sql = `struct_extract_at(${sql}, 1)`;
    type = type.fields[0].type;
    if (source.kind === 'struct') source = source.members[0]?.source ?? source;
  }
  const kind = source.kind === 'primitive' ? source.storedKind : type.kind;
  if (kind === 'text' || kind === 'string') sql = `encode(${sql})`;
  if (kind === 'uuid') sql = `unhex(replace(CAST(${sql} AS VARCHAR), '-', ''))`;
  if (kind === 'time' || kind === 'time_ms') sql = `epoch_us(CAST(${sql} AS TIME))`;
  return { sql, isConstant: source.kind === 'constant' };
}
