import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { loadFixture } from '../fixtures/fixtures.js';
import { listObjects } from './harness/lake.js';
import { callPython, runSparkSql } from './harness/python.js';
import { replayCommit } from './harness/replay.js';
import { expectSameRows } from './harness/rows.js';
import { type DeployedStack, deployStack } from './harness/stack.js';
import { queryTrino } from './harness/trino.js';
import { expectFiltersInEngines, expectRowsInEngines, findMirror } from './mirror-engines.js';
import { COPY_HISTORY, EVERY_TYPE_HISTORY, EVOLUTION_HISTORY } from './mirror-tables.js';

let stack: DeployedStack;
beforeAll(async () => {
  stack = await deployStack('mirror', { source: { mirror: true, manifests: false } });
});
afterAll(() => stack.close());

async function refreshMirror(name: string) {
  await stack.refresh();
  return findMirror(`${stack.deployment.indexDatabase}_iceberg`, name);
}

async function replayFixture(name: string) {
  const fixture = loadFixture(name);
  let location: string;
  for (const commit of fixture.commits) location = await replayCommit(fixture, commit, stack.bucket);
  const getRows = (version = -1) => fixture.commits.at(version).expected.rows;
  return { location, getRows, mirror: await refreshMirror(`fixtures_${name}`) };
}

/** Commits each statement with Spark. The last commit updates an existing mirror. */
async function writeWithSpark(name: string, history: string[]) {
  const location = `${stack.warehouse}/${name}`;
  const table = `delta.\`${location}\``;
  for (const statements of [history.slice(0, -1), history.slice(-1)]) {
    await runSparkSql(...statements.map((statement) => statement.replaceAll('{t}', table)));
    await callPython('shared_spark.publish', location);
    await stack.refresh();
  }
  const readRows = (version = history.length - 1) => runSparkSql(`SELECT * FROM ${table} VERSION AS OF ${version}`);
  return { location, readRows, mirror: await refreshMirror(name) };
}

const listCopies = (location: string) => listObjects(`${location}/_tidemark/mirror/copies`);

describe("Spark, Trino, PyIceberg and DuckDB read through the mirror what Delta's own reader reads", () => {
  it('every type from Spark, with MERGE, deletion vectors, row tracking and a change data feed', async () => {
    const { location, readRows, mirror } = await writeWithSpark('every_type', EVERY_TYPE_HISTORY);
    await expectRowsInEngines(mirror, await readRows());
    await expectRowsInEngines(mirror, await readRows(2), 2);
    await expectFiltersInEngines(mirror, location);
    expect(await listCopies(location)).toEqual([]);
    for (const filter of ['big > 0', "text > 'w'", 'price > 0', "day > '2000-01-01'", "part = 'a b'"]) {
      expect(await callPython('mirror_readers.count_planned_files', mirror.metadataLocation, filter), filter).toBe(1);
    }
  });

  it('column mapping with widened, renamed and dropped columns, none of which needs a copy', async () => {
    const { location, readRows, mirror } = await writeWithSpark('evolution', EVOLUTION_HISTORY);
    await expectRowsInEngines(mirror, await readRows());
    await expectRowsInEngines(mirror, await readRows(1), 1);
    await expectFiltersInEngines(mirror, location);
    expect(await listCopies(location)).toEqual([]);
  });

  it.for([
    ['data', ['flag']],
    ['partition', ['flag', 'int', 'long', 'short_decimal', 'day', 'local', 'zoned']],
  ] as const)('every type from delta-rs, in %s columns', async ([kind, partitionBy]) => {
    const location = `${stack.warehouse}/${kind}_columns`;
    const rows = await callPython('mirror_tables.write_with_delta_rs', location, partitionBy);
    const mirror = await refreshMirror(`${kind}_columns`);
    await expectRowsInEngines(mirror, rows);
    await expectFiltersInEngines(mirror, location);
  });

  it('a file that needs a copy, with deletion vectors', async () => {
    const { location, readRows, mirror } = await writeWithSpark('copied', COPY_HISTORY);
    await expectRowsInEngines(mirror, await readRows());
    // One copy from before the widening and one from after it, and none for a deletion vector.
    expect(await listCopies(location)).toHaveLength(2);
  });
});

describe('no engine harms the Delta table through the mirror', () => {
  let table: Awaited<ReturnType<typeof replayFixture>>;
  let deltaObjects: string[];
  const omitMirror = (locations: string[]) => locations.filter((location) => !location.includes('/_tidemark/')).sort();

  beforeAll(async () => {
    table = await replayFixture('delta_deletion_vectors');
    deltaObjects = omitMirror(await listObjects(table.location));
    // Version 4 is a RESTORE.
    await expectRowsInEngines(table.mirror, table.getRows(4), 4);
  });

  it('Trino, whose commits the sweep reverts', async () => {
    const { name } = table.mirror;
    const session = 'iceberg.expire_snapshots_min_retention=0s,iceberg.remove_orphan_files_min_retention=0s';
    await queryTrino(`INSERT INTO ${name} VALUES (99, 'new', 'eu')`);
    await queryTrino(`ALTER TABLE ${name} EXECUTE optimize`);
    await expect(queryTrino(`ALTER TABLE ${name} EXECUTE expire_snapshots('0s')`, { session })).rejects.toThrow(
      'GC is disabled',
    );
    await queryTrino(`ALTER TABLE ${name} EXECUTE remove_orphan_files('0s')`, { session });
    await expect(queryTrino(`DROP TABLE ${name}`)).rejects.toThrow('cannot be dropped');
    expect(omitMirror(await listObjects(table.location))).toEqual(deltaObjects);
    expect(await queryTrino(`SELECT id FROM ${name} WHERE id = 99`)).toHaveLength(1);

    await stack.invoke('sweep');
    table.mirror = await refreshMirror('fixtures_delta_deletion_vectors');
    await expectRowsInEngines(table.mirror, table.getRows(), undefined, ['trino']);
    const [{ committed_at: time }] = await queryTrino(
      `SELECT committed_at FROM ${name.replace(/"$/, '$snapshots"')} WHERE snapshot_id = 2`,
    );
    expectSameRows(
      await queryTrino(`SELECT * FROM ${name} FOR TIMESTAMP AS OF TIMESTAMP '${time} UTC'`),
      table.getRows(2),
      'as of',
    );
  });

  it('Spark', async () => {
    const name = `${stack.bucket}.mirror`;
    await callPython('mirror_readers.download_table', table.mirror.metadataLocation);
    await runSparkSql(
      `CALL ice.system.register_table('${name}', '${table.mirror.metadataLocation}')`,
      `INSERT INTO ice.${name} VALUES (99, 'new', 'eu')`,
      `CALL ice.system.rewrite_data_files('${name}', options => map('rewrite-all', 'true'))`,
    );
    for (const statement of [
      `CALL ice.system.expire_snapshots('${name}', TIMESTAMP '9999-01-01', 1)`,
      `CALL ice.system.remove_orphan_files('${name}', location => '${table.location}')`,
      `DROP TABLE ice.${name} PURGE`,
    ]) {
      await expect(runSparkSql(statement), statement).rejects.toThrow('GC is disabled');
    }
    await runSparkSql(`DROP TABLE ice.${name}`);
    expect(omitMirror(await callPython('mirror_readers.list_downloaded_files', table.location))).toEqual(deltaObjects);
  });
});
