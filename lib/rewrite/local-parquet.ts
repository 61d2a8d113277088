import { appendFile, chmod, copyFile } from 'node:fs/promises';
import { asyncBufferFromFile, type FileMetaData, parquetMetadataAsync, type SchemaElement } from 'hyparquet';
import { createCorruptFileError } from '../table/errors.js';
import type { ObjectStore } from '../table/object-store.js';
import { quoteSqlString } from './duckdb.js';
import { isListWrapper, type LegacyCalendar, parseStoredFields, type StoredField } from './stored-fields.js';
import { getColumnAlias } from './value-sql.js';

/** A local Parquet file whose footer lets DuckDB read it without changing a value. */
export interface LocalParquet {
  /** The location that it was downloaded from. */
  readonly location: string;
  readonly path: string;
  readonly fields: readonly StoredField[];
  readonly rowCount: number;
}

/** DuckDB's name for a row's position in its file. */
export const POSITION_COLUMN = 'file_row_number';
/** DuckDB's name for the index of a row's file in a scan. */
export const FILE_INDEX_COLUMN = 'file_index';

/** DuckDB parses values with these annotations, and may reject them or write them differently. */
const PARSED_ANNOTATIONS = ['JSON', 'BSON', 'GEOMETRY', 'GEOGRAPHY', 'VARIANT'];
const TEXT_ANNOTATIONS = ['STRING', 'UTF8', 'ENUM'];

/** Downloads `location` to `path`. `textAsBytes` allows text that is not UTF-8. */
export async function fetchParquet(
  store: ObjectStore,
  location: string,
  path: string,
  textAsBytes: boolean,
  legacyCalendar?: LegacyCalendar,
): Promise<LocalParquet> {
  await store.download(location, path);
  const { metadata, rowCount } = await readLocalFooter(path, location);
  const removedAnnotations = textAsBytes ? [...PARSED_ANNOTATIONS, ...TEXT_ANNOTATIONS] : PARSED_ANNOTATIONS;
  const unannotated = metadata.schema.map((element) =>
    removedAnnotations.includes(element.logical_type?.type ?? element.converted_type ?? '')
      ? { ...element, logical_type: undefined, converted_type: undefined }
      : element,
  );
  const schema = unannotated.map(renameReservedColumn).flatMap(insertExplicitStruct);
  const fields = parseStoredFields(unannotated, legacyCalendar);
  if (schema.every((element, index) => element === metadata.schema[index])) return { location, path, fields, rowCount };
  return { location, path: await replaceFooter(path, { ...metadata, schema }), fields, rowCount };
}

/** DuckDB would read a column with one of its own names in place of the row position or the file index. */
function renameReservedColumn(element: SchemaElement): SchemaElement {
  const isReserved = [POSITION_COLUMN, FILE_INDEX_COLUMN].includes(element.name.toLowerCase());
  return isReserved ? { ...element, name: `${element.name}_` } : element;
}

/** DuckDB unwraps every repeated group that has one member. A required group inside it adds no level to the pages. */
function insertExplicitStruct(
  element: SchemaElement,
  index: number,
  schema: readonly SchemaElement[],
): SchemaElement[] {
  const [parent, child] = [schema[index - 1], schema[index + 1]];
  const isPlainGroup = element.num_children === 1 && !element.logical_type && !element.converted_type;
  if (!parent || !child || !isPlainGroup || element.repetition_type !== 'REPEATED') return [element];
  return isListWrapper(parent, element, child)
    ? [element]
    : [element, { name: 'element', repetition_type: 'REQUIRED', num_children: 1 }];
}

export async function readLocalFooter(path: string, location: string) {
  try {
    const metadata = await parquetMetadataAsync(await asyncBufferFromFile(path), {
      geoparquet: false,
      initialFetchSize: 64 << 10,
    });
    const rowCount = metadata.row_groups.reduce((sum, group) => sum + Number(group.num_rows), 0);
    return { metadata, rowCount, fields: parseStoredFields(metadata.schema) };
  } catch (cause) {
    throw createCorruptFileError(location, cause);
  }
}

/** Copies the file and appends a new footer. Readers use only the last one. */
async function replaceFooter(path: string, metadata: FileMetaData): Promise<string> {
  const [{ ByteWriter }, { writeMetadata }] = await Promise.all([
    import('hyparquet-writer/src/bytewriter.js'),
    import('hyparquet-writer/src/metadata.js'),
  ]);
  const row_groups = metadata.row_groups.map((group) => ({
    ...group,
    sorting_columns: undefined,
    columns: group.columns.map(({ meta_data, ...chunk }) => ({
      ...chunk,
      meta_data: meta_data && {
        ...meta_data,
        statistics: undefined,
        geospatial_statistics: undefined,
        size_statistics: undefined,
      },
    })),
  }));
  const writer = new ByteWriter();
  writeMetadata(writer, { ...metadata, row_groups, key_value_metadata: undefined });
  const outputPath = `${path}.relabelled`;
  await copyFile(path, outputPath);
  await chmod(outputPath, 0o600);
  await appendFile(outputPath, Buffer.concat([writer.getBytes(), Buffer.from('PAR1')]));
  return outputPath;
}

/** Returns a FROM item over files with one schema, whose columns are named by `getColumnAlias`. */
export function buildScanSql(
  files: readonly LocalParquet[],
  int96As: 'timestamp' | 'timestamp_ns' = 'timestamp',
): string {
  const paths = files.map(({ path }) => quoteSqlString(path)).join(', ');
  const aliases = files[0]?.fields.map((_field, index) => getColumnAlias(index)).join(', ');
  return `read_parquet([${paths}], hive_partitioning = false, int96_as = '${int96As}') AS file(${aliases})`;
}
