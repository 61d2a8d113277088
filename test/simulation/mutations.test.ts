import { afterEach, expect, test, vi } from 'vitest';
import { DynamoStateStore } from '../../lib/aws/dynamodb/state-store.js';
import { GlueMetastore } from '../../lib/aws/glue/metastore.js';
import { S3Store } from '../../lib/aws/s3/store.js';
import { OUTPUTS } from '../../lib/outputs/registry.js';
import { simulate } from './simulate.js';

afterEach(() => vi.restoreAllMocks());

function wrap(prototype, method, around) {
  const original = prototype[method];
  vi.spyOn(prototype, method).mockImplementation(function (...args) {
    return around((...changed) => original.apply(this, changed), ...args);
  });
}

async function findFirstFailure() {
  for (let seed = 1; seed <= 1000; seed++) {
    // Seeds with real copies are slow, and add nothing here.
    const failure =
      seed % 16 === 0
        ? undefined
        : await simulate(seed).then(
            () => undefined,
            ({ cause }) => cause,
          );
    if (failure) return failure;
  }
}

test('without the record of dirty partitions, a guarantee is broken', async () => {
  wrap(DynamoStateStore.prototype, 'compareAndSwap', (swap, next, expected) => {
    const { manifests } = next.outputs;
    if (!manifests?.published || !next.source.fileIndex || !next.lease) return swap(next, expected);
    const forgetful = {
      ...manifests,
      pending: undefined,
      published: { ...manifests.published, ...next.source.fileIndex },
    };
    return swap({ ...next, outputs: { ...next.outputs, manifests: forgetful } }, expected);
  });
  expect(await findFirstFailure()).toMatchObject({ code: 'ERR_ASSERTION' });
});

test('without the lease, a guarantee is broken', async () => {
  wrap(DynamoStateStore.prototype, 'get', async (get, location) => {
    const state = await get(location);
    return state && { ...state, lease: state.lease && { ...state.lease, expiresAt: 0 } };
  });
  expect(await findFirstFailure()).toMatchObject({ code: 'ERR_ASSERTION' });
});

test('without disabling queries during a rebuild, a guarantee is broken', async () => {
  wrap(GlueMetastore.prototype, 'putTable', (putTable, name, table) =>
    putTable(name, { ...table, columns: table.columns.filter(({ type }) => type !== 'tidemark_rebuilding') }),
  );
  expect(await findFirstFailure()).toMatchObject({ code: 'ERR_ASSERTION' });
});

test('without retry manifests while rows move, a guarantee is broken', async () => {
  wrap(S3Store.prototype, 'write', async (write, location, content, options) =>
    String(content).includes('retry-the-query') ? undefined : write(location, content, options),
  );
  expect((await findFirstFailure()).message).toMatch(/a query of all partitions|is in Glue but has no manifest/);
});

test('if events are not stored before they are sent, a guarantee is broken', async () => {
  wrap(
    OUTPUTS.find(({ name }) => name === 'events'),
    'observeStatus',
    (observeStatus, context) => observeStatus(Object.assign(context, { saveCheckpoint: async () => {} })),
  );
  expect((await findFirstFailure()).message).toMatch(/the chain is broken|previous_status|'(failing|blocked|gone)'/);
});
