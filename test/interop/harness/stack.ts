import { GlueClient, paginateGetTables } from '@aws-sdk/client-glue';
import pMap from 'p-map';
import { DEPLOYMENT_VARIABLE, type Deployment } from '../../../lib/aws/deployment.js';
import type { TidemarkSource } from '../../../lib/cdk/index.js';
import { createResources, removeRulesAndDatabases } from './create-resources.js';
import { createPollers, type Poller } from './event-sources.js';
import { startFunctions } from './functions.js';
import { createBucket, createUniqueName } from './lake.js';
import { synthesizeTemplate } from './template.js';
import { queryTrino } from './trino.js';

export type DeployedStack = Awaited<ReturnType<typeof deployStack>>;

const glue = new GlueClient();

interface StackOptions {
  /** Default: a new bucket. */
  bucket?: string;
  /** Existing buckets that are watched in the same way as `bucket`. */
  additionalBuckets?: string[];
  source?: Partial<TidemarkSource>;
  /** The maximum number of processes for each function, and of consumers for each queue. Default 1. */
  concurrency?: number;
}

/** Deploys the construct's template into moto, watching `s3://<bucket>/warehouse/`. */
export async function deployStack(stem: string, options: StackOptions = {}) {
  const { additionalBuckets = [], concurrency = 1 } = options;
  const bucket = options.bucket ?? (await createBucket(stem));
  const template = synthesizeTemplate(createUniqueName(stem), [bucket, ...additionalBuckets], options.source ?? {});
  const { resources } = template;
  await createResources(resources);
  const functions = await startFunctions(template, concurrency);
  const { queues, streams } = createPollers(resources, functions);
  const refresh = resources.find(({ name }) => name === template.functions.refresh);
  const deployment: Deployment = JSON.parse(refresh.properties.Environment.Variables[DEPLOYMENT_VARIABLE]);

  let checkedLineCount = 0;
  async function runPollers(pollers: Poller[], { allowErrors = false } = {}): Promise<void> {
    const consumers = pollers.flatMap((deliver) => Array(queues.includes(deliver) ? concurrency : 1).fill(deliver));
    const runConsumers = () =>
      pMap(consumers, (deliver) => deliver(), { concurrency: concurrency > 1 ? consumers.length : 1 });
    while ((await runConsumers()).includes(true));
    const lines = functions.readLogs();
    const errors = lines.slice(checkedLineCount).filter((line) => line.includes('"level":"ERROR"'));
    checkedLineCount = lines.length;
    if (errors.length > 0 && !allowErrors) throw new Error(`a function logged an error:\n${errors.join('\n')}`);
  }

  /** The Glue table whose manifests lie in a table's directory, quoted for Trino. */
  async function getSymlinkTableName(location: string): Promise<string> {
    const DatabaseName = deployment.symlinkDatabase;
    for await (const { TableList } of paginateGetTables({ client: glue }, { DatabaseName })) {
      const found = TableList.find((table) => table.StorageDescriptor.Location.startsWith(`${location}/_symlink`));
      if (found) return `hive.${DatabaseName}."${found.Name}"`;
    }
    throw new Error(`${location} has no symlink table:\n${functions.readLogs().slice(-5).join('\n')}`);
  }

  return {
    bucket,
    warehouse: `s3://${bucket}/warehouse`,
    deployment,
    /** The template's resources, resolved. */
    resources,
    readLogs: functions.readLogs,
    invoke: (name: 'route' | 'refresh' | 'rewrite' | 'export' | 'sweep', event: unknown = {}) =>
      functions.invoke(template.functions[name], event),
    /** Delivers events, requests and stream records until none is due. Rejects if a function logged an error. */
    drain: (options?: { allowErrors?: boolean }) => runPollers([...queues, ...streams], options),
    /** The same without the stream: manifests and Glue are brought up to date, but not the index in Athena. */
    refresh: (options?: { allowErrors?: boolean }) => runPollers(queues, options),
    /** Delays each copy until `wait` has run, so that a test can inspect a refresh that is in progress. */
    delayCopies(wait?: () => Promise<void>) {
      functions.beforeInvoke = wait;
    },
    getSymlinkTableName,
    /** What Trino reads through a table's manifests. */
    rows: async (location: string, where = 'true') =>
      queryTrino(`SELECT * FROM ${await getSymlinkTableName(location)} WHERE ${where}`),
    async close() {
      functions.stop();
      await removeRulesAndDatabases(resources);
    },
  };
}
