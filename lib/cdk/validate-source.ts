import { type Size, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { parseFreshnessRules } from '../outputs/alerts/freshness.js';
import { isTidemarkError } from '../table/errors.js';
import { SOURCE_OPTION_SPECS } from './context-keys.js';
import { type Reject, validateKey, validatePropNames } from './invalid-props.js';
import type { RestCatalogProps, TidemarkSource } from './props.js';

export const SOURCE_PROPS = [
  'bucket',
  'prefix',
  ...Object.keys(SOURCE_OPTION_SPECS),
  'encryptionKey',
  'catalog',
  'topic',
];
export const CATALOG_PROPS: (keyof RestCatalogProps)[] = ['uri', 'warehouse', 'secret', 'signingName'];

export function validateSource(scope: Construct, source: TidemarkSource, reject: Reject): void {
  if (typeof source?.bucket?.bucketArn !== 'string') {
    reject('bucket is not a bucket', "Import an existing one with Bucket.fromBucketName(stack, 'Lake', name).");
  }
  validatePropNames(source, SOURCE_PROPS, reject);
  validateValueTypes(source, reject);
  if (!['table', 'partition'].includes(source.consistency ?? 'table')) {
    reject(`consistency is ${JSON.stringify(source.consistency)}`, "Write 'table' or 'partition'.");
  }
  if (source.bucket.bucketName.endsWith('--x-s3')) {
    reject('bucket is a directory bucket, which sends no events', 'Use a general purpose bucket.');
  }
  const { account, region } = Stack.of(scope);
  const isDifferent = (a: string, b: string) => a !== b && !Token.isUnresolved(a) && !Token.isUnresolved(b);
  if (isDifferent(source.bucket.env.region, region)) {
    reject(
      `bucket is in ${source.bucket.env.region}, and the stack in ${region}`,
      'Deploy one instance in each Region.',
    );
  }
  if (isDifferent(source.bucket.env.account, account) && !source.topic && source.enableEventBridge !== false) {
    reject(
      'bucket is in another account, where its events stay',
      'Give a topic, or forward the events to this account and set enableEventBridge: false.',
    );
  }

  validateKey('encryptionKey', source.encryptionKey, reject);

  const prefix = source.prefix ?? '';
  if (Token.isUnresolved(prefix)) reject('prefix is a token, so it cannot be checked', 'Pass a literal string.');
  if (prefix.includes('://')) reject(`prefix "${prefix}" is a URI`, "Give only the key prefix, such as 'warehouse/'.");
  validatePrefix('prefix', prefix, reject);

  validateGlobs(source, reject);
  try {
    parseFreshnessRules(source.freshness ?? []);
  } catch (error) {
    if (!isTidemarkError(error)) throw error;
    reject(error.problem, 'See docs/alerts.md.');
  }
  for (const directory of source.copyFrom ?? []) {
    if (!/^s3[an]?:\/\/[^/]/i.test(directory)) reject(`copyFrom has "${directory}"`, 'Write s3://bucket/prefix.');
    validatePrefix('copyFrom', directory.replace(/^.*?:\/\//, ''), reject);
  }
  validatePublishing(source, reject);
}

function validateValueTypes(source: TidemarkSource, reject: Reject): void {
  const isList = (value: unknown) =>
    Array.isArray(value) && !Token.isUnresolved(value) && value.every((item) => typeof item === 'string' && item);
  for (const [prop, { type }] of Object.entries(SOURCE_OPTION_SPECS)) {
    const value = source[prop as keyof typeof SOURCE_OPTION_SPECS];
    if (value === undefined || value === null) continue;
    if (type === 'boolean' && typeof value !== 'boolean') reject(`${prop} is not a boolean`, 'Write true or false.');
    if (type === 'size' && typeof (value as Size).toBytes !== 'function')
      reject(`${prop} is not a Size`, 'Write Size.gibibytes(50).');
    if (type === 'list' && !isList(value))
      reject(
        `${prop} is not a list of strings`,
        'Give an array whose length is known at synthesis, with no empty item.',
      );
  }
}

/** Rejects globs that would match different tables than their author expects. */
function validateGlobs({ prefix = '', include, exclude }: TidemarkSource, reject: Reject): void {
  if (include?.length === 0) reject('include is empty, so it matches no table', 'Leave it out to watch all.');
  for (const [prop, globs = []] of Object.entries({ include, exclude })) {
    for (const glob of globs) {
      if (glob.includes('://')) reject(`${prop} has "${glob}"`, "Write the path below the prefix, such as 'sales/*'.");
      if (/^!(?!\()/.test(glob)) {
        reject(`${prop} has "${glob}", which matches all other tables`, 'Leave tables out with exclude, and no "!".');
      }
    }
  }
  const directory = prefix.replace(/^\/+|\/+$/g, '');
  const repeating = directory && exclude?.find((glob) => glob.replace(/^\//, '').startsWith(`${directory}/`));
  if (repeating) {
    const remedy = `Write the path below it. For a directory of that name inside it, write '**/${repeating}'.`;
    reject(`exclude has "${repeating}", which repeats the prefix`, remedy);
  }
}

function validatePrefix(prop: string, directory: string, reject: Reject): void {
  // In a policy these would widen the grant.
  if (/[*?]|\$\{(?!Token\[)/.test(directory)) {
    reject(`${prop} "${directory}" has a wildcard`, 'Name a directory, and choose its tables with include.');
  }
  if (/(^|\/)\.\.?(\/|$)|[^/]\/\/+[^/]|\p{Cc}|^\s|\s$/u.test(directory)) {
    reject(
      `${prop} ${JSON.stringify(directory)} is not a normalized path`,
      'Remove ".", "..", "//" and surrounding white space.',
    );
  }
}

function validatePublishing(source: TidemarkSource, reject: Reject): void {
  if (
    source.manifests === false &&
    (source.oneFolder || (!source.mirror && (source.rewrite || source.copyFrom?.length)))
  ) {
    reject('manifests is false, so nothing is copied', 'Leave out rewrite, oneFolder and copyFrom.');
  }
  for (const pattern of source.syncTables ?? []) {
    // An IAM policy has to match the same tables, and supports no other glob syntax.
    if (!/^[\w*-]+\.[\w*-]+$/.test(pattern)) {
      reject(`syncTables has "${pattern}"`, "Write database.table with only * as a wildcard, such as 'bi.*'.");
    }
    if (source.manifests === false) reject('manifests is false, so no table is synced', 'Leave out syncTables.');
  }
  if (source.topic?.fifo) reject('topic is a FIFO topic, which S3 cannot notify', 'Give a standard topic.');

  const { catalog = 'glue' } = source;
  if (catalog === 'glue' || catalog === 'none') return;
  if (typeof catalog.uri !== 'string') {
    reject(`catalog is ${JSON.stringify(catalog)}`, "Give 'glue', 'none', or { uri } for a REST catalog.");
  }
  validatePropNames(catalog, CATALOG_PROPS, (problem, remedy) => reject(`catalog.${problem}`, remedy));
  if (!Token.isUnresolved(catalog.uri) && !/^https:\/\/[^/@]+(\/|$)/.test(catalog.uri)) {
    reject('catalog.uri is not an https:// address free of credentials', 'Use TLS, and put credentials in secret.');
  }
}
