import type { Duration, RemovalPolicy, Size } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IEventBus } from 'aws-cdk-lib/aws-events';
import type { IKey } from 'aws-cdk-lib/aws-kms';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { IBucket } from 'aws-cdk-lib/aws-s3';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { CopyOptions } from '../reconcile/copy-options.js';

export interface TidemarkProps {
  /** The prefixes whose tables are watched. */
  readonly sources: readonly TidemarkSource[];
  /**
   * Names the index's Glue database, the Athena workgroup and the alarms. Symlink tables go to `<name>_symlinks`.
   * @default 'tidemark'
   */
  readonly name?: string;
  /**
   * Encrypts the history, query results, queues, log groups and the functions' environments. The policy of an imported
   * key must allow CloudWatch Logs, EventBridge and SNS.
   * @default - keys that AWS manages
   */
  readonly encryptionKey?: IKey;
  /**
   * The key that encrypts the account's Glue Data Catalog, if it is one of your own.
   * @default - the catalog needs no grant on a key
   */
  readonly catalogKey?: IKey;
  /**
   * The VPC that the functions run in. It needs a NAT gateway or VPC endpoints.
   * @default - the functions run outside any VPC
   */
  readonly vpc?: IVpc;
  /**
   * The subnets of `vpc` that the functions run in.
   * @default - its private subnets
   */
  readonly vpcSubnets?: SubnetSelection;
  /**
   * The functions' security groups.
   * @default - one new group that allows all outbound traffic and no inbound traffic
   */
  readonly securityGroups?: ISecurityGroup[];
  /**
   * The bus that receives Tidemark's events, such as `Table Updated`.
   * @default - the account's default event bus
   */
  readonly eventBus?: IEventBus;
  /**
   * False sends no events.
   * @default true
   */
  readonly events?: boolean;
  /**
   * Is notified when an alarm starts and ends.
   * @default - alarms notify nobody
   */
  readonly alarmTopic?: ITopic;
  /**
   * How long commits may wait to be published before an alarm starts.
   * @default Duration.minutes(5)
   */
  readonly lagThreshold?: Duration;
  /**
   * How many tables are refreshed at once after commits, from 2 to 1,000.
   * @default 200
   */
  readonly maxConcurrency?: number;
  /**
   * How many tables are refreshed at once for the sweep and the backfill, from 2 to 1,000.
   * @default 10
   */
  readonly backgroundConcurrency?: number;
  /**
   * How many copies are made at once. That much of the account's Lambda concurrency is reserved.
   * @default - up to 32 for each table, and nothing is reserved
   */
  readonly copyConcurrency?: number;
  /**
   * The refresh function's memory in MB, from 1,024 to 10,240.
   * @default 1769
   */
  readonly refreshMemorySize?: number;
  /** @default RetentionDays.ONE_MONTH */
  readonly logRetention?: RetentionDays;
  /**
   * What happens to the history bucket and table when the construct is removed.
   * @default RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
   */
  readonly removalPolicy?: RemovalPolicy;
  /**
   * The bucket that an earlier deployment retained. Give `historyTable` with it.
   * @default - a new bucket
   */
  readonly historyBucket?: IBucket;
  /**
   * The DynamoDB table that an earlier deployment retained, imported with its `tableStreamArn`.
   * @default - a new table
   */
  readonly historyTable?: ITable;
}

export interface TidemarkSource extends Omit<CopyOptions, 'copyBudgetBytes'> {
  readonly bucket: IBucket;
  /**
   * The directory of one table, or of any tree of tables.
   * @default - the whole bucket
   */
  readonly prefix?: string;
  /**
   * Globs on a table's path below the prefix.
   * @default - every table
   */
  readonly include?: readonly string[];
  /**
   * Globs that take precedence over `include`.
   * @default - no table
   */
  readonly exclude?: readonly string[];
  /**
   * False indexes the tables, and grants no write in the bucket.
   * @default true
   */
  readonly manifests?: boolean;
  /**
   * With `table`, the partitions that a commit may move rows between fail queries until all of them are written. With
   * `partition` they never fail, and a query in that moment may find a row twice or miss it.
   * @default 'table'
   */
  readonly consistency?: 'table' | 'partition';
  /**
   * Also publishes each Delta table as an Iceberg table, in the Glue database `<name>_iceberg`.
   * @default false
   */
  readonly mirror?: boolean;
  /**
   * The maximum size of one table's copies.
   * @default Size.gibibytes(10)
   */
  readonly copyBudget?: Size;
  /**
   * Your own Glue tables over these tables' manifests, as `database.table` with `*` as a wildcard, such as `bi.*`.
   * Tidemark keeps their partitions and columns in step, and is granted permission to update only them.
   * @default - Tidemark changes no Glue table of yours
   */
  readonly syncTables?: readonly string[];
  /**
   * The KMS key of the tables' files. Manifests and copies are written with it.
   * @default - a copy gets its original's key; the functions may use the bucket's `encryptionKey` if CDK knows it
   */
  readonly encryptionKey?: IKey;
  /**
   * When a table is late. Every rule that matches a table applies.
   * @default - a table is late against its observed schedule
   */
  readonly freshness?: readonly FreshnessProps[];
  /**
   * Keys of commit tags to keep in `snapshots.summary`. A trailing `*` matches any text.
   * @default - only the tags that name a writer or a job
   */
  readonly commitTags?: readonly string[];
  /**
   * Which catalog knows the Iceberg tables. `'none'` suits Hadoop tables.
   * @default 'glue'
   */
  readonly catalog?: 'glue' | 'none' | RestCatalogProps;
  /**
   * A topic that already gets the bucket's `s3:ObjectCreated:*` notifications, to use instead of EventBridge.
   * @default - EventBridge
   */
  readonly topic?: ITopic;
  /**
   * Whether to enable the bucket's EventBridge notifications. False leaves that to the bucket's owner.
   * @default - true, unless there is a `topic`
   */
  readonly enableEventBridge?: boolean;
}

/** Set either `maxAge` or `deadline`. Only commits that add rows count as loads. */
export interface FreshnessProps {
  /**
   * Globs on a table's name, its catalog name or its path below the prefix.
   * @default - every table of the source
   */
  readonly tables?: string | readonly string[];
  /**
   * The longest time between two loads, as a `Duration` or as text such as `'26h'`.
   * @default - `deadline` applies
   */
  readonly maxAge?: Duration | string;
  /**
   * A five-field cron expression, such as `'0 6 * * MON-FRI'`. By each of its times, the table must have been loaded
   * since the previous one.
   * @default - `maxAge` applies
   */
  readonly deadline?: string;
  /**
   * The IANA time zone of `deadline`.
   * @default 'UTC'
   */
  readonly timeZone?: string;
}

export interface RestCatalogProps {
  readonly uri: string;
  /** @default - the catalog's own default */
  readonly warehouse?: string;
  /**
   * JSON with `token`, or with `credential` (`id:secret`) and optionally `scope` and `oauth2-server-uri`.
   * @default - no token
   */
  readonly secret?: ISecret;
  /**
   * Signs requests with SigV4 for this service, such as `glue`.
   * @default - requests are not signed
   */
  readonly signingName?: string;
}
