import type { CopyOptions } from './copy-options.js';

/**
 * `table`: while a commit that may move rows between partitions is published, queries of those partitions fail.
 * `partition`: they succeed, and may combine partitions of two versions.
 */
export type Consistency = 'table' | 'partition';

/** A prefix or directory whose tables Tidemark tracks. */
export interface Source extends CopyOptions {
  readonly location: string;
  /** Globs on a table's path below `location`. Absent means every table. */
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  /** False publishes no manifests. Default true. */
  readonly manifests?: boolean;
  /** Also publishes Delta tables as Iceberg. Default false. */
  readonly mirror?: boolean;
  /** Default `table`. */
  readonly consistency?: Consistency;
  /** When a table is late. A table that no rule matches is late against its observed schedule. */
  readonly freshness?: readonly FreshnessRule[];
  /** Commit tags to keep in the index, besides those that name a writer or a job. A trailing `*` matches any text. */
  readonly commitTags?: readonly string[];
  /** Globs on `database.table`: the users' Glue tables over the manifests whose partitions and columns are updated. */
  readonly syncTables?: readonly string[];
  /** The catalog of the source's Iceberg tables. Absent means Glue. */
  readonly catalog?: RestCatalogSettings | 'none';
}

/** A rule has either `maxAge` or `deadline`. */
export interface FreshnessRule {
  /** Globs on a table's name, its catalog name or its path below the source. Absent means every table. */
  readonly tables?: readonly string[];
  /** The longest time between two loads, such as `90m` or `26h`. */
  readonly maxAge?: string;
  /** A five-field cron expression. The table must be loaded between each two of its times. */
  readonly deadline?: string;
  /** The IANA time zone of `deadline`. Default UTC. */
  readonly timeZone?: string;
}

export interface RestCatalogSettings {
  readonly uri: string;
  readonly warehouse?: string;
  /** A Secrets Manager secret whose JSON has `token`, or `credential` (`id:secret`) with optional `scope` and `oauth2-server-uri`. */
  readonly secretArn?: string;
  /** Signs requests with SigV4 for this service, such as `glue`. */
  readonly signingName?: string;
}

/** Plain JSON. */
export interface Settings {
  readonly sources: readonly Source[];
  /** The root of Tidemark's own storage, which holds `ledger/` and `index/`. */
  readonly stateLocation: string;
}
