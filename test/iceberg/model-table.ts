import { stringify } from 'lossless-json';
import { openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { buildEntrySchema, buildListSchema, encodeAvroFile } from './avro-writer.js';
import { createMemoryStore } from './memory-store.js';

export const LOCATION = 's3://lake/t';
export const createColumn = (id, name, type, overrides = {}) => ({ id, name, type, required: false, ...overrides });
/** `avro` is the type of the member in manifests. */
export const createPartitionField = (id, source, transform, name, avro) => ({
  'field-id': id,
  'source-id': source,
  transform,
  name,
  avro,
});

export const COLUMNS = [
  createColumn(1, 'id', 'long'),
  createColumn(2, 'region', 'string'),
  createColumn(3, 'ts', 'timestamptz'),
];
export const BY_REGION = createPartitionField(1000, 2, 'identity', 'region', 'string');
export const BY_DAY = createPartitionField(1001, 3, 'day', 'ts_day', 'int');

/**
 * Writes Iceberg metadata with control over every field, which real writers do not allow, and records each snapshot's
 * files. A file is `{file_path, partition: {p1000: ...}}` and any other fields of `data_file`.
 */
export class ModelTable {
  store = createMemoryStore();
  /** By snapshot id: manifests with their entries, also of expired snapshots. */
  manifests = new Map();
  avro = {};
  summaries = true;
  clock = 1_700_000_000_000;
  serial = 0;
  json;

  constructor({ formatVersion = 2, columns = COLUMNS, spec = [BY_REGION], ...overrides } = {}) {
    this.json = {
      'format-version': formatVersion,
      'table-uuid': '9c12d441-03fe-4693-9a96-a0705ddf69c1',
      location: LOCATION,
      'last-sequence-number': 0,
      schemas: [{ type: 'struct', 'schema-id': 0, fields: columns }],
      'current-schema-id': 0,
      'partition-specs': [{ 'spec-id': 0, fields: spec }],
      'default-spec-id': 0,
      'current-snapshot-id': -1,
      snapshots: [],
      'snapshot-log': [],
      refs: {},
      ...overrides,
    };
  }

  get currentId() {
    return this.json.refs.main?.['snapshot-id'];
  }

  createFile(partition = {}, overrides = {}) {
    return { file_path: `${LOCATION}/data/${++this.serial}.parquet`, partition, ...overrides };
  }

  /** `ref` null stages the snapshot. `merge` rewrites all of the parent's manifests. */
  commit({ add = [], remove = [], merge = false, ref = 'main', parent, summary, logged = true } = {}) {
    const { json } = this;
    const parentId = parent === undefined ? (json.refs[ref]?.['snapshot-id'] ?? this.currentId) : parent;
    // Ids are large and unordered, as real ones are.
    const id = 2n ** 62n + BigInt((++this.serial * 7919) % 100_003);
    const sequence = json['format-version'] > 1 ? ++json['last-sequence-number'] : 0;

    const manifests = [];
    const groups = new Map();
    const put = (specId, entry) => {
      const key = `${specId} ${entry.data_file.content ? 1 : 0}`;
      groups.set(key, [...(groups.get(key) ?? []), entry]);
    };
    for (const manifest of this.manifests.get(parentId) ?? []) {
      const live = manifest.entries.filter(({ status }) => status !== 2);
      if (live.length === 0) continue;
      if (!merge && !live.some(({ data_file }) => remove.includes(data_file.file_path))) manifests.push(manifest);
      else {
        for (const entry of live) {
          put(manifest.partition_spec_id, {
            ...entry,
            status: remove.includes(entry.data_file.file_path) ? 2 : 0,
            snapshot_id: entry.snapshot_id ?? manifest.added_snapshot_id,
            sequence_number: entry.sequence_number ?? manifest.sequence_number,
            file_sequence_number: entry.file_sequence_number ?? manifest.sequence_number,
          });
        }
      }
    }
    for (const { sequence_number, specId = json['default-spec-id'], ...file } of add) {
      const defaults = { content: 0, file_format: 'PARQUET', record_count: 10, file_size_in_bytes: 100 };
      put(specId, { status: 1, sequence_number, data_file: { ...defaults, ...file } });
    }
    for (const [key, entries] of groups) manifests.unshift(this.writeManifest(key, entries, id, sequence));

    const list = `${LOCATION}/metadata/snap-${id}.avro`;
    this.store.objects.set(list, encodeAvroFile(buildListSchema(json['format-version']), manifests, this.avro));
    this.manifests.set(id, manifests);
    json.snapshots.push({
      'snapshot-id': id,
      'parent-snapshot-id': parentId ?? undefined,
      'sequence-number': sequence || undefined,
      'timestamp-ms': ++this.clock,
      'manifest-list': list,
      'schema-id': json['current-schema-id'],
      summary: { operation: 'append', ...summary },
    });
    if (ref === 'main') this.makeCurrent(id, logged ? this.clock : null);
    else if (ref) json.refs[ref] = { 'snapshot-id': id, type: 'branch' };
    return id;
  }

  makeCurrent(id, time = ++this.clock) {
    this.json['current-snapshot-id'] = id;
    this.json.refs.main = { 'snapshot-id': id, type: 'branch' };
    if (time !== null) this.json['snapshot-log'].push({ 'snapshot-id': id, 'timestamp-ms': time });
  }

  /** As Java does: the log loses every entry up to the last expired one. */
  expire(ids, { deleteFiles = true } = {}) {
    const { json } = this;
    const expired = json.snapshots.filter((snapshot) => ids.includes(snapshot['snapshot-id']));
    json.snapshots = json.snapshots.filter((snapshot) => !expired.includes(snapshot));
    json['snapshot-log'].splice(
      0,
      json['snapshot-log'].findLastIndex((entry) => ids.includes(entry['snapshot-id'])) + 1,
    );
    if (!deleteFiles) return;
    const listManifestPaths = (id) => this.manifests.get(id).map(({ manifest_path }) => manifest_path);
    const kept = new Set(json.snapshots.flatMap((snapshot) => listManifestPaths(snapshot['snapshot-id'])));
    for (const snapshot of expired) {
      for (const path of [snapshot['manifest-list'], ...listManifestPaths(snapshot['snapshot-id'])]) {
        if (!kept.has(path)) this.store.objects.delete(path);
      }
    }
  }

  /** Writes the manifest list of snapshot `id` again, with `mapRow` applied to each row. */
  rewriteList(id, mapRow) {
    const bytes = encodeAvroFile(buildListSchema(this.json['format-version']), this.manifests.get(id).map(mapRow));
    this.store.objects.set(`${LOCATION}/metadata/snap-${id}.avro`, bytes);
  }

  setColumns(fields) {
    this.json['current-schema-id'] = this.json.schemas.length;
    this.json.schemas.push({ type: 'struct', 'schema-id': this.json.schemas.length, fields });
  }

  setSpec(fields) {
    const specs = this.json['partition-specs'];
    this.json['default-spec-id'] = specs.length;
    specs.push({ 'spec-id': specs.length, fields });
  }

  listFilesAt(id) {
    const entries = (this.manifests.get(id) ?? []).flatMap((manifest) => manifest.entries);
    return entries.filter(({ status }) => status !== 2).map(({ data_file }) => data_file);
  }

  save(name = `${String(++this.serial).padStart(5, '0')}-a.metadata.json`) {
    const file = name.includes('/') ? name : `${LOCATION}/metadata/${name}`;
    this.store.objects.set(file, Buffer.from(stringify(this.json)));
    return file;
  }

  findHead() {
    return openIcebergHead(this.save(), { store: this.store });
  }

  async open(at?) {
    return (await this.findHead()).open(at);
  }

  private writeManifest(key, entries, snapshotId, sequence) {
    const [specId, content] = key.split(' ').map(Number);
    const { fields } = this.json['partition-specs'].find((spec) => spec['spec-id'] === specId);
    const members = fields.map((field) => [field['field-id'], field.avro]);
    const path = `${LOCATION}/metadata/${++this.serial}-m.avro`;
    const bytes = encodeAvroFile(buildEntrySchema(this.json['format-version'], members), entries, this.avro);
    this.store.objects.set(path, bytes);
    const count = (status) => entries.filter((entry) => entry.status === status).length;
    const summarizeField = ([id]) => {
      const values = entries.map(({ data_file }) => data_file.partition[`p${id}`] ?? null);
      const texts = values.filter((value) => typeof value === 'string').sort();
      const [lower_bound, upper_bound] = [texts[0], texts.at(-1)].map((text) =>
        text === undefined ? null : Buffer.from(text),
      );
      return { contains_null: values.includes(null), lower_bound, upper_bound };
    };
    return {
      manifest_path: path,
      manifest_length: bytes.length,
      partition_spec_id: specId,
      content,
      sequence_number: sequence,
      added_snapshot_id: snapshotId,
      added_data_files_count: count(1),
      existing_data_files_count: count(0),
      deleted_data_files_count: count(2),
      partitions: this.summaries ? members.map(summarizeField) : null,
      entries,
    };
  }
}
