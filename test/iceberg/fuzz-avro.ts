import { deflateRawSync } from 'node:zlib';
import avro from 'avsc';
import fc from 'fast-check';
import { openContainer } from '../../lib/formats/iceberg/avro/container.js';
import { openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { isTidemarkError } from '../../lib/table/errors.js';
import { encodeContainer } from './avro-writer.js';
import { callAllReadMethods, collectLiveFiles, createMemoryStore } from './memory-store.js';
import { BY_DAY, BY_REGION, ModelTable } from './model-table.js';

/**
 * `fuzz-avro.ts <run count> [seed]` mutates the schema, the records and the block counts of manifests and manifest lists,
 * and prints how often each outcome occurred. It runs in its own process, so that the caller can limit the heap.
 */

const LONG = avro.Type.forSchema('long');
const LARGE_NUMBERS = [-1, 2 ** 20, 2 ** 24, 2 ** 29, -(2 ** 29), 2 ** 31, 2 ** 50];
const TYPES = [
  ...['null', 'boolean', 'int', 'long', 'double', 'bytes', 'string', 'manifest_entry', 'r2', []],
  ...['null', 'long', ['null', 'bytes']].map((items) => ({ type: 'array', items })),
  ...[0, 2 ** 31].map((size) => ({ type: 'fixed', name: 'f', size })),
  { type: 'map', values: 'null' },
  { type: 'record', name: 'empty', fields: [] },
  { type: 'bytes', logicalType: 'decimal', scale: 2 ** 31 },
];

const table = new ModelTable({ spec: [BY_REGION, BY_DAY] });
const bounds = [{ key: 3, value: Buffer.alloc(8, 1) }];
const metrics = { lower_bounds: bounds, upper_bounds: bounds, column_sizes: [{ key: 1, value: 5 }] };
table.commit({ add: [table.createFile({ p1000: 'eu', p1001: 7 }, metrics), table.createFile({}, metrics)] });
table.commit({ add: [table.createFile({}, { content: 2, equality_ids: [1] })] });
const metadataFile = table.save();
const { objects } = table.store;

const index = fc.noBias(fc.nat());
const mutation = fc.oneof(
  fc.record({ kind: fc.constant('type'), index, value: fc.constantFrom(...TYPES) }),
  fc.record({ kind: fc.constant('varint'), index, value: fc.constantFrom(...LARGE_NUMBERS) }),
  fc.record({ kind: fc.constant('byte'), index, value: fc.nat(255) }),
  fc.record({ kind: fc.constant('padding'), index, value: fc.constantFrom(0, 2, 0x80) }),
  fc.record({ kind: fc.constant('count'), index, value: fc.constantFrom(0, 1, ...LARGE_NUMBERS) }),
);

function listFields(type) {
  if (typeof type !== 'object') return [];
  const children = Array.isArray(type) ? type : [type.items, ...(type.fields ?? []).map((field) => field.type)];
  return [...(type.fields ?? []), ...children.flatMap(listFields)];
}

function mutateFile(file, mutations, codec) {
  const container = openContainer('', file);
  const schema = JSON.parse(container.header.get('avro.schema').toString());
  const fields = listFields(schema);
  let [{ count, bytes }] = container.blocks();
  for (const { kind, index, value } of mutations) {
    const replaceByte = (replacement) => {
      const offset = index % bytes.length;
      bytes = Buffer.concat([bytes.subarray(0, offset), replacement, bytes.subarray(offset + 1)]);
    };
    if (kind === 'type') fields[index % fields.length].type = value;
    if (kind === 'varint') replaceByte(LONG.toBuffer(value));
    if (kind === 'byte') replaceByte(Buffer.of(value));
    if (kind === 'padding') replaceByte(Buffer.concat([LONG.toBuffer(50_000), Buffer.alloc(50_000, value)]));
    if (kind === 'count') count = value;
  }
  return encodeContainer(schema, codec, [[count, codec === 'deflate' ? deflateRawSync(bytes) : bytes]]);
}

const outcomes = {};
const property = fc.asyncProperty(
  fc.constantFrom(...[...objects.keys()].filter((location) => location.endsWith('.avro'))),
  fc.array(mutation, { minLength: 1, maxLength: 3 }),
  fc.constantFrom('null', 'deflate'),
  fc.boolean(),
  async (location, mutations, codec, isWalk) => {
    const store = createMemoryStore(
      new Map(objects).set(location, mutateFile(objects.get(location), mutations, codec)),
    );
    const head = await openIcebergHead(metadataFile, { store });
    const outcome = await (isWalk
      ? collectLiveFiles(await head.open(), { skip: ['partition'] })
      : callAllReadMethods(head)
    ).then(
      () => 'read',
      (error) => (isTidemarkError(error) ? error.code : Promise.reject(error)),
    );
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  },
);
await fc.assert(property, { seed: Number(process.argv[3] ?? 1), numRuns: Number(process.argv[2]), endOnFailure: true });
console.log(JSON.stringify(outcomes));
