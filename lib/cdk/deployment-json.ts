import { Stack } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { DEPLOYMENT_VARIABLE, type Deployment } from '../aws/deployment.js';
import { parseFreshnessRules } from '../outputs/alerts/freshness.js';
import { toCopyOptions } from '../reconcile/copy-options.js';
import type { Source } from '../reconcile/settings.js';
import { normalizeDirectory } from '../table/location.js';
import { createPropsError } from './invalid-props.js';
import type { TidemarkSource } from './props.js';
import { getSourceLocation, isPublished } from './source.js';

/** Lambda's 4 KB, minus the variable's name and the JSON around it. */
const MAX_BYTES = 4096 - DEPLOYMENT_VARIABLE.length - 16;

/** The maximum length of each value that is unknown until deployment. */
const MAX_LENGTHS = { bucket: 63, queueUrl: 144, table: 255, function: 64, other: 200 };

/** A source as the functions read it. Defaults are omitted to stay within `MAX_BYTES`. */
export function buildSourceSettings(source: TidemarkSource): Source {
  const { catalog } = source;
  return {
    location: getSourceLocation(source),
    include: source.include,
    exclude: source.exclude,
    manifests: source.manifests === false ? false : undefined,
    consistency: source.consistency === 'partition' ? source.consistency : undefined,
    mirror: source.mirror || undefined,
    ...toCopyOptions({
      ...source,
      copyBudget: source.copyBudget?.toBytes(),
      copyFrom: source.copyFrom?.map(normalizeDirectory),
    }),
    syncTables: source.syncTables?.length ? source.syncTables : undefined,
    freshness: source.freshness && parseFreshnessRules(source.freshness),
    commitTags: source.commitTags,
    catalog:
      typeof catalog === 'object'
        ? {
            uri: catalog.uri,
            warehouse: catalog.warehouse,
            // Secrets Manager does not resolve some ARNs that lack their random suffix, but always resolves a name.
            secretArn: catalog.secret && (catalog.secret.secretFullArn ?? catalog.secret.secretName),
            signingName: catalog.signingName,
          }
        : catalog === 'none'
          ? catalog
          : undefined,
  };
}

/** Lists only explicit keys. A bucket's own `encryptionKey` is its default, which needs no request header. */
export function listSourceKeys(sources: readonly TidemarkSource[]): Deployment['sourceKeys'] {
  const arns = sources.map((source) => (isPublished(source) ? source.encryptionKey?.keyArn : undefined));
  const keys = [...new Set(arns)].flatMap((arn) =>
    arn ? [{ arn, positions: [...arns.keys()].filter((position) => arns[position] === arn) }] : [],
  );
  return keys.length > 0 ? keys : undefined;
}

/** The deployment as JSON with CloudFormation tokens. Throws if it might not fit a function's environment. */
export function buildDeploymentJson(scope: Construct, deployment: Deployment): string {
  const createPlaceholder = (length: number) => 'x'.repeat(length);
  const longest = JSON.stringify({
    ...deployment,
    stateTable: createPlaceholder(MAX_LENGTHS.table),
    queueUrl: createPlaceholder(MAX_LENGTHS.queueUrl),
    backgroundQueueUrl: createPlaceholder(MAX_LENGTHS.queueUrl),
    laterQueueUrl: createPlaceholder(MAX_LENGTHS.queueUrl),
    rewriteFunction: createPlaceholder(MAX_LENGTHS.function),
  }).replace(/(s3:\/\/)?\$\{Token\[[^\]]*\]\}/g, (_, s3) =>
    s3 ? s3 + createPlaceholder(MAX_LENGTHS.bucket) : createPlaceholder(MAX_LENGTHS.other),
  );
  // Lambda measures the environment as JSON, in which every quote of the value is escaped.
  const bytes = Buffer.byteLength(JSON.stringify(longest));
  if (bytes > MAX_BYTES) {
    throw createPropsError(
      scope,
      `the settings take up to ${bytes} bytes, and a function's environment has room for ${MAX_BYTES}`,
      'Merge sources under a shorter prefix with include patterns, or share them between two instances.',
    );
  }
  return Stack.of(scope).toJsonString(deployment);
}
