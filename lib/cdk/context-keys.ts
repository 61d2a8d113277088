import { COPY_OPTION_SPECS, type OptionSpec } from '../reconcile/copy-options.js';

/** The props of a source that are plain values. Each is also a context key. This file imports no CDK. */
export const SOURCE_OPTION_SPECS = {
  include: { type: 'list', description: "globs on a table's path below the prefix" },
  exclude: { type: 'list', description: 'globs that take precedence over include' },
  manifests: { type: 'boolean', isDefaultTrue: true, description: 'write no manifests' },
  consistency: { type: 'text', description: 'table (the default) or partition' },
  mirror: { type: 'boolean', description: 'also publish Delta tables as Iceberg' },
  ...COPY_OPTION_SPECS,
  syncTables: { type: 'list', description: 'your own Glue tables that Tidemark may update, such as bi.*' },
  freshness: { type: 'json', description: 'when tables are late, such as \'[{"maxAge": "26h"}]\'' },
  commitTags: { type: 'list', description: 'more commit tags to keep in the index' },
  enableEventBridge: { type: 'boolean', isDefaultTrue: true, description: "leave the buckets' notifications alone" },
} as const satisfies Record<string, OptionSpec>;

/** The context keys of `ContextStack`, which are also the options of `tidemark template`. */
export const CONTEXT_KEYS = {
  sources: { type: 'list', description: 's3:// prefixes whose tables are watched' },
  name: { type: 'text', description: "the instance's name (default: tidemark)" },
  ...SOURCE_OPTION_SPECS,
  catalog: { type: 'text', description: 'glue (the default), none, or the URL of a REST catalog' },
  warehouse: { type: 'text', description: "the REST catalog's warehouse" },
  signingName: { type: 'text', description: 'sign REST requests with SigV4 for this service' },
  catalogSecret: { type: 'arn', description: "the secret with the REST catalog's token or credential" },
  topic: { type: 'arn', description: "an SNS topic that receives the buckets' notifications" },
  sourceKey: { type: 'arn', description: "the KMS key of the tables' files" },
  catalogKey: { type: 'arn', description: 'the KMS key of the Glue Data Catalog' },
  encryptionKey: { type: 'arn', description: 'a KMS key for the history, queues, logs and environments' },
  vpc: { type: 'text', description: 'the id of a VPC for the functions' },
  vpcSubnets: { type: 'list', description: 'the ids of its private subnets' },
  securityGroups: { type: 'list', description: "the ids of the functions' security groups" },
  events: { type: 'boolean', isDefaultTrue: true, description: 'send no events' },
  eventBus: { type: 'arn', description: "the bus that receives Tidemark's events" },
  alarmTopic: { type: 'arn', description: 'the SNS topic that alarms notify' },
  lagThreshold: { type: 'duration', description: 'the lag that starts an alarm (default: 5m)' },
  logRetention: { type: 'number', description: 'how many days logs are kept (default: 30)' },
  maxConcurrency: { type: 'number', description: 'concurrent refreshes after commits (default: 200)' },
  backgroundConcurrency: { type: 'number', description: 'concurrent refreshes for the sweep (default: 10)' },
  copyConcurrency: { type: 'number', description: 'the reserved concurrency of the rewrite function' },
  refreshMemorySize: { type: 'number', description: "the refresh function's memory in MB (default: 1769)" },
  historyBucket: { type: 'text', description: 'the output HistoryBucket of an earlier stack' },
  historyStream: { type: 'arn', description: 'the output HistoryStream of an earlier stack' },
} as const satisfies Record<string, OptionSpec>;

export type ContextKey = keyof typeof CONTEXT_KEYS;
