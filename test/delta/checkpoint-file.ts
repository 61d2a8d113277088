import { brotliCompressSync, gzipSync } from 'node:zlib';
import { parquetWriteBuffer } from 'hyparquet-writer';

const createLeaf =
  (type, extra = {}) =>
  (name) => [{ name, type, repetition_type: 'OPTIONAL', ...extra }];
const text = createLeaf('BYTE_ARRAY', { converted_type: 'UTF8' });
const int = createLeaf('INT32');
const long = createLeaf('INT64');
const createStruct =
  (fields, extra = {}) =>
  (name) => [
    { name, repetition_type: 'OPTIONAL', num_children: Object.keys(fields).length, ...extra },
    ...Object.entries(fields).flatMap(([field, build]) => build(field)),
  ];
const makeRepeated = (fields) => createStruct(fields, { repetition_type: 'REPEATED' });
const key = createLeaf('BYTE_ARRAY', { converted_type: 'UTF8', repetition_type: 'REQUIRED' });
const map = createStruct({ key_value: makeRepeated({ key, value: text }) }, { converted_type: 'MAP' });
const list = createStruct({ list: makeRepeated({ element: text }) }, { converted_type: 'LIST' });

const deletionVector = createStruct({
  storageType: text,
  pathOrInlineDv: text,
  offset: int,
  sizeInBytes: int,
  cardinality: long,
});
const stats_parsed = createStruct({ numRecords: long });
const ACTIONS = {
  add: createStruct({ path: text, partitionValues: map, size: long, stats: text, deletionVector, stats_parsed }),
  remove: createStruct({ path: text }),
  metaData: createStruct({
    id: text,
    format: createStruct({ provider: text }),
    schemaString: text,
    partitionColumns: list,
    configuration: map,
  }),
  protocol: createStruct({ minReaderVersion: int, readerFeatures: list }),
  sidecar: createStruct({ path: text }),
};

const LONGS = new Set(['size', 'cardinality', 'numRecords']);

function convertLongs(value, name) {
  if (typeof value === 'number' && LONGS.has(name)) return BigInt(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([member, inner]) => [member, convertLongs(inner, member)]));
}

/** A Parquet file with a column for each kind of action among `actions`. `options` are hyparquet-writer's. */
export function buildCheckpoint(actions, { encoding, ...options } = {}) {
  const names = Object.keys(ACTIONS).filter((name) => actions.some((action) => action[name]));
  return parquetWriteBuffer({
    schema: [{ name: 'root', num_children: names.length }, ...names.flatMap((name) => ACTIONS[name](name))],
    columnData: names.map((name) => ({
      name,
      encoding,
      data: actions.map((action) => convertLongs(action[name] ?? null)),
    })),
    compressors: { GZIP: gzipSync, BROTLI: brotliCompressSync },
    ...options,
  });
}
