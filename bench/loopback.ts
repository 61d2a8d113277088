import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { DEPLOYMENT_VARIABLE } from '../lib/aws/deployment.js';
import { type MockLake, mockLake } from '../lib/testing/lake.js';
import type { Table } from './table.js';

export const LATENCY_MS = 20;

type Fields = Record<string, unknown>;
const JSON_SERVICES: Record<string, 'glue' | 'dynamo' | 'sqs' | 'eventBridge'> = {
  AWSGlue: 'glue',
  DynamoDB_20120810: 'dynamo',
  AmazonSQS: 'sqs',
  AWSEvents: 'eventBridge',
};

export function createLakeWithTable(table: Table, now = Date.now()): MockLake {
  const lake = mockLake({ sources: [`s3://${table.name}/lake`], ticking: true, intercept: false, now });
  table.upload(lake);
  return lake;
}

/** Delivers events and their requests. It leaves the background queue, whose scan of 1,000,000 footers takes minutes. */
export async function drainLiveQueue(lake: MockLake): Promise<void> {
  for (const channel of ['event', 'live'] as const) while (lake.ready().includes(channel)) await lake.step(channel);
}

/** Serves a mocked account over HTTP while `callback` runs, for programs that use the real SDK. */
export async function withEndpoint<T>(
  lake: MockLake,
  callback: (env: Record<string, string>) => Promise<T>,
): Promise<T> {
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const [chunks] = await Promise.all([request.toArray(), sleep(LATENCY_MS)]);
    const isJson = 'x-amz-target' in request.headers;
    await (isJson ? handleJsonRequest : handleS3Request)(lake, request, Buffer.concat(chunks), response).catch(
      (error) => {
        const { name, message, $metadata } = error;
        response.writeHead($metadata?.httpStatusCode ?? 400);
        response.end(
          isJson ? JSON.stringify({ __type: name, message }) : formatXml('Error', { Code: name, Message: message }),
        );
      },
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await callback({
      AWS_ENDPOINT_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      [DEPLOYMENT_VARIABLE]: JSON.stringify(lake.deployment),
    });
  } finally {
    server.close();
  }
}

/** The kit identifies a command by its constructor's name. */
function sendCommand(client: { send: unknown }, name: string, input: Fields): Promise<Fields> {
  return (client.send as (command: object) => Promise<Fields>)({ constructor: { name }, input });
}

async function handleJsonRequest(lake: MockLake, request: IncomingMessage, body: Buffer, response: ServerResponse) {
  const [service = '', command = ''] = String(request.headers['x-amz-target']).split('.');
  const client = JSON_SERVICES[service];
  if (!client) throw new Error(`${service} is not served`);
  const output = await sendCommand(lake.clients[client], command, JSON.parse(body.toString()));
  response.end(
    JSON.stringify(output, function (this: Fields, key, value) {
      return this[key] instanceof Date ? this[key].getTime() / 1000 : value;
    }),
  );
}

async function handleS3Request(lake: MockLake, request: IncomingMessage, Body: Buffer, response: ServerResponse) {
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://127.0.0.1');
  const [, Bucket, ...segments] = pathname.split('/').map(decodeURIComponent);
  const address = { Bucket, Key: segments.join('/') };
  const s3 = (command: string, input: Fields) => sendCommand(lake.clients.s3, command, { ...address, ...input });
  const getParameter = (name: string) => searchParams.get(name) ?? undefined;

  if (searchParams.has('list-type')) {
    const page = await s3('ListObjectsV2', {
      Prefix: getParameter('prefix'),
      Delimiter: getParameter('delimiter'),
      StartAfter: getParameter('start-after'),
      ContinuationToken: getParameter('continuation-token'),
      EncodingType: getParameter('encoding-type'),
    });
    response.end(formatXml('ListBucketResult', page));
  } else if (request.method === 'PUT') {
    const conditions = { IfMatch: request.headers['if-match'], IfNoneMatch: request.headers['if-none-match'] };
    response.writeHead(200, { etag: (await s3('PutObject', { Body, ...conditions })).ETag as string }).end();
  } else if (request.method === 'DELETE') {
    await s3('DeleteObject', {});
    response.writeHead(204).end();
  } else if (searchParams.has('delete')) {
    const Objects = Array.from(Body.toString().matchAll(/<Key>(.*?)<\/Key>/g), ([, Key]) => ({ Key }));
    await s3('DeleteObjects', { Delete: { Objects } });
    response.end(formatXml('DeleteResult', {}));
  } else if (request.method === 'GET' || request.method === 'HEAD') {
    const object = await s3(request.method === 'GET' ? 'GetObject' : 'HeadObject', { Range: request.headers.range });
    response.writeHead(object.ContentRange ? 206 : 200, {
      etag: object.ETag as string,
      'last-modified': (object.LastModified as Date).toUTCString(),
      'content-length': object.ContentLength as number,
      ...(object.ContentRange ? { 'content-range': object.ContentRange as string } : {}),
    });
    if (object.Body) (object.Body as Readable).pipe(response);
    else response.end();
  } else throw new Error(`${request.method} is not served`);
}

function formatXml(name: string, value: unknown): string {
  if (value === undefined) return '';
  if (Array.isArray(value)) return value.map((item) => formatXml(name, item)).join('');
  if (value instanceof Date) return formatXml(name, value.toISOString());
  if (typeof value !== 'object') return `<${name}>${value}</${name}>`;
  const members = Object.entries(value ?? {}).map(([key, member]) => formatXml(key, member));
  return `<${name}>${members.join('')}</${name}>`;
}
