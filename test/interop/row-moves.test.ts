import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAwsPorts } from '../../lib/aws/ports.js';
import { reconcileTable } from '../../lib/reconcile/reconcile-table.js';
import { callPython } from './harness/python.js';
import { type DeployedStack, deployStack } from './harness/stack.js';
import { queryTrino } from './harness/trino.js';

const ROW_COUNT = 400;
const RACE_ROUNDS = Number(process.env.TIDEMARK_RACE_ROUNDS ?? 0);

let stack: DeployedStack;
beforeAll(async () => {
  stack = await deployStack('moves');
});
afterAll(() => stack.close());

async function createTable(name: string, partitionCount: number) {
  const location = `${stack.warehouse}/${name}`;
  await callPython('row_moves.create_table', location, ROW_COUNT, partitionCount);
  await stack.refresh();
  const sql = `SELECT count(*) AS row_count FROM ${await stack.getSymlinkTableName(location)}`;
  const countRows = () =>
    queryTrino(sql).then(
      ([row]) => row.row_count,
      ({ message }) => (message.includes('retry-the-query') ? 'retry' : message),
    );
  return { location, countRows };
}

test('after every single write of an UPDATE that moves rows, Trino counts all rows or says to retry', async () => {
  const { location, countRows } = await createTable('stepped', 3);
  await callPython('row_moves.move_rows', location, 7, 3);
  const ports = createAwsPorts(stack.deployment);
  const write = ports.store.write.bind(ports.store);
  const serialize = pLimit(1);
  const counts = [];
  ports.store.write = (object, ...rest) =>
    serialize(async () => {
      await write(object, ...rest);
      if (object.endsWith('/manifest')) counts.push(await countRows());
    });
  await reconcileTable({ location }, ports);
  expect(counts).toEqual([...Array(5).fill('retry'), ROW_COUNT]);
});

// Trino reads manifests one after another, so this measures what the guarantee for a single instant is worth in practice.
test.runIf(RACE_ROUNDS > 0)('queries that race the built refresh function count all rows or say to retry', async () => {
  const { location, countRows } = await createTable('raced', 8);
  const results = {};
  for (let round = 0; round < RACE_ROUNDS; round++) {
    await callPython('row_moves.move_rows', location, 3 + (round % 5), 8);
    let isRefreshing = true;
    const race = async () => {
      while (isRefreshing) {
        const result = await countRows();
        results[result] = (results[result] ?? 0) + 1;
      }
    };
    const refresh = async () => {
      await stack.refresh();
      isRefreshing = false;
    };
    await Promise.all([race(), race(), refresh()]);
  }
  console.log(results);
  expect(Object.keys(results)).toEqual([`${ROW_COUNT}`, 'retry']);
});
