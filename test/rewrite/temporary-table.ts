import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { onTestFinished } from 'vitest';
import { FileStore } from '../../lib/local/file-store.js';
import { type OpenDuckDB, openDuckDB } from '../../lib/rewrite/duckdb.js';
import { createLocalCopier } from '../../lib/rewrite/local-copier.js';
import { previewFiles, resolveFiles } from '../../lib/rewrite/resolve-files.js';
import { loadCodecs } from '../../lib/table/parquet.js';

export const PARTITION = { values: [] };

export const createField = (name, type, id?, more = {}) => ({
  name,
  type: typeof type === 'string' ? { kind: type } : type,
  id,
  ...more,
});
export const createStruct = (...fields) => ({ kind: 'struct', fields });
export const createList = (type) => ({ kind: 'list', element: createField('element', type) });
export const createMap = (key, value) => ({
  kind: 'map',
  key: createField('key', key),
  value: createField('value', value),
});
export const createDecimal = (precision, scale) => ({ kind: 'decimal', precision, scale });

export function createTemporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'rewrite-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

let writer: OpenDuckDB | undefined;

/** A table's directory, with a store and a copier that record their calls. */
export function createTemporaryTable(columns = [createField('id', 'int', 1)], { requiresFooterCheck = false } = {}) {
  const root = createTemporaryDirectory();
  // DuckDB would take such a directory for a partition, and the quote would end an unescaped SQL string.
  const location = join(root, "id=99/it's");
  const calls = [];
  const jobs = [];
  const store = new Proxy(new FileStore(), {
    get:
      (target, method) =>
      (...args) => {
        calls.push([method, ...args]);
        return target[method](...args);
      },
  });
  const local = createLocalCopier(store);
  const copier = {
    concurrency: local.concurrency,
    copy(job) {
      jobs.push(job);
      return local.copy(JSON.parse(JSON.stringify(job)));
    },
    matchDeletes(job) {
      jobs.push(job);
      return local.matchDeletes(JSON.parse(JSON.stringify(job)));
    },
  };
  const definition = { tableId: 't', columns, partitionKeys: [], requiresFooterCheck, writersKeepManifests: false };
  const context = {
    store,
    copier,
    location,
    format: 'delta',
    definition,
    rewrite: true,
    oneFolder: false,
    copyFrom: [],
  };
  const reserved = [];
  const run =
    (resolveOrPreview) =>
    (
      files,
      deleteFiles = [],
      { budget = Number.POSITIVE_INFINITY, partitionPath = '', inspectAllFooters = false, ...options } = {},
    ) => {
      calls.length = jobs.length = reserved.length = 0;
      return resolveOrPreview(
        { partitionPath, files, deleteFiles, inspectAllFooters },
        { ...context, ...options },
        (bytes) => {
          reserved.push(bytes);
          return bytes <= budget;
        },
      );
    };
  const preparePath = (name) => {
    const path = join(location, name);
    mkdirSync(dirname(path), { recursive: true });
    return path;
  };
  const toDataFile = (path) => ({
    path,
    partition: PARTITION,
    size: statSync(path).size,
    records: Number(readFooter(path).num_rows),
  });

  return {
    root,
    location,
    store,
    definition,
    context,
    calls,
    jobs,
    reserved,
    preparePath,
    resolve: run(resolveFiles),
    preview: run(previewFiles),
    /** Writes a query's rows with DuckDB. */
    async write(name, query, fieldIds?, options = '') {
      writer ??= await openDuckDB();
      const path = preparePath(name);
      const ids = fieldIds ? `, FIELD_IDS ${fieldIds}` : '';
      await writer.connection.run(
        `COPY (${query}) TO '${path.replaceAll("'", "''")}' (FORMAT parquet${ids}${options})`,
      );
      return toDataFile(path);
    },
    /** Writes with hyparquet-writer, whose schema is given element by element. */
    writeWithSchema(name, elements, columns) {
      const path = preparePath(name);
      const columnData = Object.entries(columns).map(([name, data]) => ({ name, data }));
      const schema = [
        { name: 'root', num_children: columnData.length },
        ...elements.map((e) => ({ repetition_type: 'OPTIONAL', ...e })),
      ];
      writeFileSync(path, new Uint8Array(parquetWriteBuffer({ columnData, schema, statistics: false })));
      return toDataFile(path);
    },
  };
}

export function readFooter(path) {
  return parquetMetadata(readFileSync(path));
}

/** Reads with hyparquet, which shares no code with the copier. Times stay the integers that the file holds. */
export async function readRows(paths, options = {}) {
  const keepValue = (value) => value;
  const parsers = {
    timestampFromMilliseconds: keepValue,
    timestampFromMicroseconds: keepValue,
    timestampFromNanoseconds: keepValue,
    dateFromDays: keepValue,
    geometryFromBytes: keepValue,
    ...options.parsers,
  };
  const compressors = await loadCodecs();
  const files = paths.map((path) =>
    parquetReadObjects({ file: new Uint8Array(readFileSync(path)).buffer, compressors, utf8: false, parsers }),
  );
  return (await Promise.all(files)).flat();
}

export async function readIds(resolved) {
  if (resolved.kind !== 'resolved') throw new Error(JSON.stringify(resolved));
  return (await readRows(resolved.paths)).map(({ id }) => Number(id)).sort((a, b) => a - b);
}

/** A bitmap of array containers, laid out by the Roaring format specification and Delta's protocol. */
function encodeBitmap(positions, layout = 'portable') {
  const encodeWords = (size, ...values) =>
    Buffer.concat(values.map((value) => Buffer.from(new Uint32Array([value]).buffer, 0, size)));
  const keys = [...new Set(positions.map((position) => position >>> 16))];
  const containers = keys.map((key) => positions.filter((position) => position >>> 16 === key));
  const offsets = containers.map((_, n) => 8 + 8 * keys.length + 2 * containers.slice(0, n).flat().length);
  const bitmap = Buffer.concat([
    encodeWords(4, 12346, keys.length),
    ...keys.map((key, n) => encodeWords(2, key, containers[n].length - 1)),
    encodeWords(4, ...offsets),
    encodeWords(2, ...positions),
  ]);
  return Buffer.concat([
    layout === 'portable' ? encodeWords(4, 1681511377, 1, 0, 0) : encodeWords(4, 1681511376, 1, bitmap.length),
    bitmap,
  ]);
}

export function withVector(file, positions, layout?) {
  return {
    ...file,
    vector: { kind: 'vector', records: positions.length, inline: encodeBitmap(positions, layout).toString('base64') },
  };
}

export function writeFramedVector(path, positions) {
  const bitmap = encodeBitmap(positions);
  const frame = Buffer.concat([Buffer.alloc(4), bitmap, Buffer.alloc(4)]);
  frame.writeUInt32BE(bitmap.length);
  frame.writeUInt32BE(crc32(bitmap), frame.length - 4);
  writeFileSync(path, Buffer.concat([Buffer.from([1]), frame, Buffer.from('more')]));
  return { kind: 'vector', records: positions.length, path, offset: 1, length: frame.length };
}

export function writePositionDeletes(table, name, rows, { target = undefined, ...more } = {}) {
  const { path, size, records } = table.writeWithSchema(
    name,
    [
      { name: 'file_path', type: 'BYTE_ARRAY', converted_type: 'UTF8' },
      { name: 'pos', type: 'INT64' },
    ],
    { file_path: rows.map(([path]) => path), pos: rows.map(([, position]) => BigInt(position)) },
  );
  return {
    deletes: { kind: 'position', format: 'parquet', path, size, records, ...more },
    partition: PARTITION,
    sequence: 1,
    target,
  };
}

export function toEqualityDeletes({ path, size, records }, fieldIds, more = {}) {
  return {
    deletes: { kind: 'equality', format: 'parquet', path, size, records, fieldIds, ...more },
    partition: null,
    sequence: 1,
  };
}
