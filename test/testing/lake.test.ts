import { BatchCreatePartitionCommand, BatchDeletePartitionCommand, UpdateTableCommand } from '@aws-sdk/client-glue';
import {
  DeleteObjectsCommand,
  GetBucketAclCommand,
  GetObjectCommand,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { SendMessageBatchCommand } from '@aws-sdk/client-sqs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { mockLake } from '../../lib/testing/index.js';
import { Queue } from '../../lib/testing/services/queue.js';

const location = 's3://lake/warehouse/t';
const writesManifest = ({ command, input }) => command === 'PutObject' && input.Key.endsWith('/manifest');

function createLake(options = {}) {
  const lake = mockLake({ export: false, ...options });
  onTestFinished(() => lake.restore());
  return lake;
}

/** A table that is published, with one more commit whose event is pending. */
async function createPendingCommit(options = {}) {
  const lake = createLake(options);
  const table = await lake.buildTable({ format: 'delta', location, columns: { id: 'long' } });
  await lake.drain();
  await table.append([{ id: 1 }]);
  lake.calls.length = 0;
  const isPublished = () => `${lake.manifests(location)['']}` === `${table.files()}`;
  return { lake, table, isPublished };
}

describe('faults', () => {
  test.each([
    ['throttle', 'SlowDown', undefined],
    ['deny', 'AccessDenied', undefined],
    ['unavailable', 'InternalError', undefined],
    [new RangeError('mine'), 'RangeError', undefined],
    ['lost-reply', 'TimeoutError', 'x'],
    ['resent', 'PreconditionFailed', 'x'],
  ])('%s fails with %s and leaves %j', async (fault, name, stored) => {
    const lake = createLake();
    const put = (Key) =>
      new S3Client().send(new PutObjectCommand({ Bucket: 'lake', Key, Body: 'x', IfNoneMatch: '*' }));
    lake.inject(fault, { command: 'PutObject', skip: 1 });
    await put('before');
    await expect(put('a')).rejects.toMatchObject({ name });
    await put('after');
    expect(lake.s3.get('s3://lake/a')?.toString()).toBe(stored);
  });

  test.each([
    ['crash-before', false],
    ['crash-after', true],
  ])('%s ends all calls of the invocation, and its message is redelivered', async (fault, wasWritten) => {
    const { lake, isPublished } = await createPendingCommit();
    lake.inject(fault, { where: writesManifest });
    await lake.drain({ waitMs: 0 });
    expect([lake.invocations.at(-1).outcome, isPublished()]).toEqual(['crashed', wasWritten]);
    expect(writesManifest(lake.calls.at(-1))).toBe(true);
    await lake.drain();
    expect(lake.invocations.at(-1).event.Records[0].attributes.ApproximateReceiveCount).toBe('2');
    expect([isPublished(), (await lake.ports.states.get(location)).lease]).toEqual([true, undefined]);
  });

  test('a call that is delayed past the timeout has no effect', async () => {
    const { lake, isPublished } = await createPendingCommit();
    lake.timeouts.refresh = 200_000;
    lake.beforeCall((call) => lake.clock.advance(writesManifest(call) ? 200_000 : 0));
    await lake.drain({ waitMs: 0 });
    expect([lake.invocations.at(-1).outcome, isPublished()]).toEqual(['timed-out', false]);
  });

  test.each(['beforeCall', 'afterCall'])('an error of %s fails the test, and not the call', async (hook) => {
    const { lake } = await createPendingCommit();
    lake[hook](() => expect.unreachable('seen'));
    await expect(lake.drain()).rejects.toThrow('seen');
  });

  test.each([
    ['route', 3],
    ['refresh', 5],
  ])('a message that crashes %s %i times becomes a dead letter', async (name, attemptCount) => {
    const { lake } = await createPendingCommit();
    lake.inject('crash-before', { function: name, times: Infinity });
    await lake.drain();
    expect(lake.invocations.filter(({ outcome }) => outcome === 'crashed')).toHaveLength(attemptCount);
    expect(lake.deadLetters()).toEqual([expect.stringContaining('warehouse/t')]);
  });

  test('rows whose export failed are delivered again', async () => {
    const { lake } = await createPendingCommit({ export: true });
    lake.inject('deny', { function: 'export' });
    await lake.drain();
    const [failed, retried] = lake.invocations.slice(-2);
    expect([failed.outcome, retried.outcome, retried.event]).toEqual(['failed', 'succeeded', failed.event]);
  });

  test('a drain that would never end fails', async () => {
    const { lake } = await createPendingCommit();
    const [event] = lake.events;
    lake.afterCall(() => lake.events.push(event));
    await expect(lake.drain({ maxSteps: 20 })).rejects.toThrow('not idle');
  });
});

test('steps that are started together overlap, but never two of one table from one queue', async () => {
  const { lake } = await createPendingCommit();
  await lake.enqueue({ location });
  await lake.enqueue({ location });
  await lake.enqueue({ location, background: true });
  expect(lake.ready()).toEqual(['event', 'live', 'background']);
  const [first, none, second] = await Promise.all([lake.step('live'), lake.step('live'), lake.step('background')]);
  expect(none).toBeUndefined();
  expect(lake.calls.slice(0, 2).map(({ invocation }) => invocation)).toEqual([first.id, second.id]);
});

test('a deduplication id expires after five minutes, and a stale handle deletes nothing', () => {
  let now = 0;
  const queue = new Queue('q', { fifo: true, visibilityMs: 1, maxReceives: 5 }, () => now);
  for (now of [0, 299_999, 300_000]) queue.send(`${now}`, { group: 'g', deduplicationId: 'same' });
  expect(queue.receive(10).map(({ body }) => body)).toEqual(['0', '300000']);
  now++;
  queue.receive(10);
  queue.delete('q-1#1');
  queue.delete('q-2#2');
  expect(queue.messages.map(({ body }) => body)).toEqual(['0']);
});

describe('limits that moto does not enforce', () => {
  const target = { DatabaseName: 'db', TableName: 't' };
  const createPartitionInputs = (count) => Array.from({ length: count }, (_, n) => ({ Values: [`${n}`] }));
  const update = (TableInput, rest = {}) => new UpdateTableCommand({ DatabaseName: 'db', TableInput, ...rest });

  test.each([
    [
      'glue',
      new BatchCreatePartitionCommand({ ...target, PartitionInputList: createPartitionInputs(101) }),
      'ValidationException',
    ],
    [
      'glue',
      new BatchCreatePartitionCommand({ ...target, PartitionInputList: [{ Values: [''] }] }),
      'ValidationException',
    ],
    [
      'glue',
      new BatchCreatePartitionCommand({ ...target, PartitionInputList: [{ Values: [] }] }),
      'InvalidInputException',
    ],
    [
      'glue',
      new BatchDeletePartitionCommand({ ...target, PartitionsToDelete: createPartitionInputs(26) }),
      'ValidationException',
    ],
    ['glue', update({ Name: 't', PartitionKeys: [{ Name: 'q' }] }), 'InvalidInputException'],
    ['glue', update({ Name: 't' }, { VersionId: '7' }), 'ConcurrentModificationException'],
    [
      's3',
      new DeleteObjectsCommand({ Bucket: 'lake', Delete: { Objects: Array(1001).fill({ Key: 'a' }) } }),
      'MalformedXML',
    ],
    ['s3', new PutObjectCommand({ Bucket: 'lake', Key: 'é'.repeat(513) }), 'KeyTooLongError'],
    [
      'sqs',
      (QueueUrl) => new SendMessageBatchCommand({ QueueUrl, Entries: createPartitionInputs(11) }),
      'TooManyEntriesInBatchRequest',
    ],
  ])('%s rejects request %#', async (service, command, name) => {
    const lake = createLake({ intercept: false });
    lake.glue.putTable('db', { Name: 't', PartitionKeys: [{ Name: 'p' }] });
    const request = typeof command === 'function' ? command(lake.deployment.queueUrl) : command;
    await expect(lake.clients[service].send(request)).rejects.toMatchObject({ name });
  });
});

test("the process's clients reach the newest lake, until that one is restored", async () => {
  const { send } = S3Client.prototype;
  const [older, newer] = [mockLake(), mockLake()];
  newer.s3.put('s3://lake/a', 'newer');
  older.restore();
  const { Body } = await new S3Client().send(new GetObjectCommand({ Bucket: 'lake', Key: 'a' }));
  expect(await Body.transformToString()).toBe('newer');
  expect(newer.stubs.s3.commandCalls(GetObjectCommand)).toHaveLength(1);
  await expect(new S3Client().send(new GetBucketAclCommand({}))).rejects.toThrow('does not mock s3:GetBucketAcl');
  newer.restore();
  expect(S3Client.prototype.send).toBe(send);
});

test.each([undefined, 'http://127.0.0.1:4566'])(
  'with the endpoint %s, other clients stay on this machine',
  (endpoint) => {
    vi.stubEnv('AWS_ENDPOINT_URL', endpoint);
    onTestFinished(() => vi.unstubAllEnvs());
    const lake = mockLake();
    expect(process.env.AWS_ENDPOINT_URL).toMatch(endpoint ?? 'http://127.0.0.1:9/');
    lake.restore();
    expect(process.env.AWS_ENDPOINT_URL).toBe(endpoint);
  },
);

test.each([
  ['there is no option source', () => mockLake({ source: [] })],
  ['there is no fault throtle', (lake) => lake.inject('throtle')],
  ['there is no command PutObjectCommand', (lake) => lake.inject('deny', { command: 'PutObjectCommand' })],
  ['there is no command PutObject', (lake) => lake.inject('deny', { service: 'glue', command: 'PutObject' })],
  ['there is no service dynamo', (lake) => lake.inject('deny', { service: 'dynamo' })],
  ['there is no option count', (lake) => lake.inject('deny', { count: 2 })],
  ['cannot have the type bigint', (_, table) => table.addColumn('n', 'bigint')],
  ['x is not a valid value of the long column id', (_, table) => table.append([{ id: 'x' }])],
  ['3/1/2024 is not a valid value of the timestamp column at', (_, table) => table.append([{ at: '3/1/2024' }])],
])('invalid input is named in the error: %s', async (message, makeMistake) => {
  const lake = mockLake({ intercept: false });
  const columns = { id: 'long', at: 'timestamp' };
  const table = await lake.buildTable({ format: 'delta', location: 's3://unwatched/t', columns });
  await expect(async () => makeMistake(lake, table)).rejects.toThrow(message);
});
