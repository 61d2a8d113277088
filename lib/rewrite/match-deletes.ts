import type { DuckDBConnection } from '@duckdb/node-api';
import { mapConcurrently } from '../table/concurrency.js';
import type { ObjectStore } from '../table/object-store.js';
import { requireVersion } from '../table/stored-format.js';
import { COPY_JOB_VERSION, type MatchJob, type MatchResult } from './copy-job.js';
import { applyDeleteFiles, type FetchedDeletes, type KeyLoader } from './delete-files.js';
import { CONCURRENT_DOWNLOADS, withJobSession } from './job-session.js';
import { buildScanSql, FILE_INDEX_COLUMN, type LocalParquet } from './local-parquet.js';
import { RowMask } from './row-mask.js';

/** Finds the rows of each data file that its equality deletes remove. Downloads each file once, and writes nothing. */
export async function matchDeletes(job: MatchJob, store: ObjectStore): Promise<MatchResult> {
  const { files, comparedColumns } = job;
  const location = files[0]?.from ?? '';
  requireVersion(location, job.version, COPY_JOB_VERSION);
  return withJobSession({ store, location }, async ({ connection, download }) => {
    const deleteFiles = await mapConcurrently(job.deletes, CONCURRENT_DOWNLOADS, async (deletes) => ({
      deletes,
      file: await download(deletes.path),
    }));
    const dataFiles = await mapConcurrently(files, CONCURRENT_DOWNLOADS, async (file) => ({
      ...file,
      data: await download(file.from),
    }));
    const loadKeys = files.length > 1 ? createKeyCache(connection) : undefined;
    const matches = await mapConcurrently(dataFiles, 1, async ({ data, deleteIndexes, deletedRows, ...file }) => {
      const mask = new RowMask(data.rowCount, deletedRows);
      const applicable = deleteIndexes.map((index) => deleteFiles[index] as FetchedDeletes);
      await applyDeleteFiles(connection, { ...file, comparedColumns }, data, applicable, mask, loadKeys);
      return mask.deletedCount > 0 ? mask.serialize() : null;
    });
    return { kind: 'matched', matches };
  });
}

/** Reads each delete file once, into a table. Otherwise a job would open every delete file for every data file. */
function createKeyCache(connection: DuckDBConnection): KeyLoader {
  const tables = new Map<string, { name: string; ids: Map<LocalParquet, number> }>();
  return async (selectList, files) => {
    const schemaKey = JSON.stringify([selectList, files[0]?.fields]);
    const { name, ids } = tables.get(schemaKey) ?? { name: `deleted_keys_${tables.size}`, ids: new Map() };
    tables.set(schemaKey, { name, ids });
    const unread = files.filter((file) => !ids.has(file));
    if (unread.length > 0) {
      const statement = ids.size === 0 ? `CREATE TEMP TABLE ${name} AS` : `INSERT INTO ${name}`;
      const fileId = `CAST(${FILE_INDEX_COLUMN} AS INTEGER) + ${ids.size} AS file_id`;
      await connection.run(`${statement} SELECT ${selectList}, ${fileId} FROM ${buildScanSql(unread)}`);
      for (const file of unread) ids.set(file, ids.size);
    }
    // DuckDB parses one string much faster than a list of a thousand literals.
    const fileIds = `string_split('${files.map((file) => ids.get(file))}', ',')::INTEGER[]`;
    return `SELECT * FROM ${name} WHERE file_id IN (SELECT unnest(${fileIds}))`;
  };
}
