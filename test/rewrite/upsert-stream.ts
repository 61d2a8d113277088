import { parquetWriteBuffer } from 'hyparquet-writer';
import { createColumn, LOCATION, ModelTable } from '../iceberg/model-table.js';

const ROWS_PER_COMMIT = 10;
const SCHEMA = [
  { name: 'table', num_children: 1 },
  { name: 'id', type: 'INT64', repetition_type: 'OPTIONAL', field_id: 1 },
];

/**
 * An unpartitioned Iceberg table in `lake` that takes upserts as Flink writes them: each commit adds one data file and
 * one equality delete of the same keys. Half of the keys are new, and the others are spread over all earlier commits.
 */
export function createUpsertStream(lake) {
  const table = new ModelTable({ columns: [createColumn(1, 'id', 'long')], spec: [] });
  const uploaded = new Set();
  let keyCount = 0;
  const writeFile = (ids, overrides = {}) => {
    const bytes = parquetWriteBuffer({ columnData: [{ name: 'id', data: ids.map(BigInt) }], schema: SCHEMA });
    const file = table.createFile({}, { record_count: ids.length, file_size_in_bytes: bytes.byteLength, ...overrides });
    lake.s3.put(file.file_path, new Uint8Array(bytes));
    return file;
  };
  return {
    location: LOCATION,
    /** The live keys are those below this count, each once. */
    getKeyCount: () => keyCount,
    commit() {
      const pickId = (index) =>
        index % 2 && keyCount > 5 ? ((keyCount * 7919 + index * 104_729) % 1009) % keyCount : keyCount++;
      const ids = [...new Set(Array.from({ length: ROWS_PER_COMMIT }, (_, index) => pickId(index)))];
      table.commit({ add: [writeFile(ids), writeFile(ids, { content: 2, equality_ids: [1] })] });
      const metadataFile = table.save();
      for (const [location, bytes] of table.store.objects) {
        if (!uploaded.has(location)) lake.s3.put(location, bytes);
        uploaded.add(location);
      }
      lake.register('db.t', metadataFile);
    },
  };
}
