import { deflateRawSync } from 'node:zlib';
import avro from 'avsc';

const LONG = avro.Type.forSchema('long');
const HEADER = avro.Type.forSchema({ type: 'map', values: 'bytes' });
const SYNC = Buffer.from('0123456789abcdef');
const EXACT_LONG = avro.types.LongType.__with({
  fromBuffer: (bytes) => bytes.readBigInt64LE(),
  toBuffer: (value) => Buffer.from(BigInt64Array.of(BigInt(value)).buffer),
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value) => typeof value === 'bigint' || Number.isInteger(value),
  compare: () => 0,
});
const types = new Map();

function encodeRecords(schema, records) {
  const text = JSON.stringify(schema);
  if (!types.has(text)) {
    types.set(text, avro.Type.forSchema(schema, { registry: { long: EXACT_LONG }, wrapUnions: 'always' }));
  }
  const type = types.get(text);
  return Buffer.concat(records.map((record) => type.toBuffer(wrapUnions(type, record))));
}

function wrapUnions(type, value) {
  if (type.types) {
    const branch = type.types.find(({ typeName }) => typeName !== 'null');
    return value === null || value === undefined ? null : { [branch.branchName]: wrapUnions(branch, value) };
  }
  if (type.itemsType) return value.map((item) => wrapUnions(type.itemsType, item));
  if (!type.fields) return value;
  return Object.fromEntries(type.fields.map((field) => [field.name, wrapUnions(field.type, value[field.name])]));
}

/** `blocks` are [count, bytes as stored]. */
export function encodeContainer(schema, codec, blocks, header = {}) {
  const entries = Object.entries({ 'avro.schema': JSON.stringify(schema), 'avro.codec': codec, ...header });
  return Buffer.concat([
    Buffer.from('Obj\x01'),
    HEADER.toBuffer(Object.fromEntries(entries.map(([key, text]) => [key, Buffer.from(text)]))),
    SYNC,
    ...blocks.flatMap(([count, bytes]) => [LONG.toBuffer(count), LONG.toBuffer(bytes.length), bytes, SYNC]),
  ]);
}

export function encodeAvroFile(schema, records, { codec = 'null', perBlock = 1000, header = {} } = {}) {
  const blocks = [];
  for (let start = 0; start < records.length; start += perBlock) {
    const some = records.slice(start, start + perBlock);
    const bytes = encodeRecords(schema, some);
    blocks.push([some.length, codec === 'deflate' ? deflateRawSync(bytes) : bytes]);
  }
  return encodeContainer(schema, codec, blocks, header);
}

const record = (name, fields) => ({
  type: 'record',
  name,
  fields: fields.map(([id, name, type]) => ({ name, type, 'field-id': id })),
});
const makeOptional = (type) => ['null', type];
const list = (items) => makeOptional({ type: 'array', items });
const createPairsType = (id, type) =>
  list(
    record(`k${id}`, [
      [id, 'key', 'int'],
      [id + 1, 'value', type],
    ]),
  );

export function buildListSchema(formatVersion) {
  const summary = record('r508', [
    [509, 'contains_null', 'boolean'],
    [510, 'lower_bound', makeOptional('bytes')],
    [511, 'upper_bound', makeOptional('bytes')],
  ]);
  const sinceV2 = [
    [517, 'content', 'int'],
    [515, 'sequence_number', 'long'],
  ];
  return record('manifest_file', [
    [500, 'manifest_path', 'string'],
    [501, 'manifest_length', 'long'],
    [502, 'partition_spec_id', 'int'],
    ...(formatVersion > 1 ? sinceV2 : []),
    [503, 'added_snapshot_id', 'long'],
    [504, 'added_data_files_count', makeOptional('int')],
    [505, 'existing_data_files_count', makeOptional('int')],
    [506, 'deleted_data_files_count', makeOptional('int')],
    [507, 'partitions', list(summary)],
    [519, 'key_metadata', makeOptional('bytes')],
  ]);
}

/** `partition` lists [field id, Avro type]; the members are called p1000 and so on. */
export function buildEntrySchema(formatVersion, partition) {
  const members = partition.map(([id, type]) => [id, `p${id}`, makeOptional(type)]);
  const file = record('r2', [
    ...(formatVersion > 1 ? [[134, 'content', 'int']] : []),
    [100, 'file_path', 'string'],
    [101, 'file_format', 'string'],
    [102, 'partition', record('r102', members)],
    [103, 'record_count', 'long'],
    [104, 'file_size_in_bytes', 'long'],
    [108, 'column_sizes', createPairsType(117, 'long')],
    [125, 'lower_bounds', createPairsType(126, 'bytes')],
    [128, 'upper_bounds', createPairsType(129, 'bytes')],
    [131, 'key_metadata', makeOptional('bytes')],
    [135, 'equality_ids', list('int')],
    [143, 'referenced_data_file', makeOptional('string')],
    [144, 'content_offset', makeOptional('long')],
    [145, 'content_size_in_bytes', makeOptional('long')],
  ]);
  const sinceV2 = [
    [3, 'sequence_number', makeOptional('long')],
    [4, 'file_sequence_number', makeOptional('long')],
  ];
  return record('manifest_entry', [
    [0, 'status', 'int'],
    [1, 'snapshot_id', makeOptional('long')],
    ...(formatVersion > 1 ? sinceV2 : []),
    [2, 'data_file', file],
  ]);
}
