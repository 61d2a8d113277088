import type { CatalogCredentials, CatalogOption } from '../api/catalogs.js';
import type { GenerateOptions } from '../api/generate-manifest.js';
import { type CopyArguments, toCopyOptions } from '../reconcile/copy-options.js';
import type { Consistency } from '../reconcile/settings.js';
import type { FormatFlags } from './output/print.js';
import type { Terminal } from './terminal.js';

/** Every command's options, as parsed. */
export interface Flags extends FormatFlags, CopyArguments {
  readonly at?: string;
  readonly since?: string;
  readonly moved?: boolean;
  readonly limit?: number;
  readonly file?: string;
  readonly catalog?: string;
  readonly database?: string;
  readonly warehouse?: string;
  readonly signingName?: string;
  readonly manifests?: boolean;
  readonly mirror?: boolean;
  readonly out?: string;
  readonly partitions?: boolean;
  readonly consistency?: Consistency;
  readonly instance?: string;
  readonly local?: string;
  readonly watch?: boolean;
  readonly freshness?: string;
  readonly commitTags?: string;
  readonly exec?: string;
  readonly snapshot?: string;
  readonly timeout?: string;
  readonly scratch?: string;
  readonly redshift?: string;
  readonly repair?: boolean;
  readonly full?: boolean;
  readonly yes?: boolean;
  readonly deleteManifests?: boolean;
}

/** Resolves to the exit code. `argument` is undefined only where the command's is optional. */
export type Action<Argument = string> = (argument: Argument, flags: Flags, terminal: Terminal) => Promise<number>;

/** Secrets come from the environment, which process listings and shell histories do not show. */
function readCatalogCredentials({ env }: Terminal): CatalogCredentials {
  return {
    token: env.TIDEMARK_CATALOG_TOKEN || undefined,
    credential: env.TIDEMARK_CATALOG_CREDENTIAL || undefined,
    scope: env.TIDEMARK_CATALOG_SCOPE || undefined,
    oauth2ServerUri: env.TIDEMARK_CATALOG_OAUTH2_SERVER_URI || undefined,
  };
}

function buildCatalogOption(
  { catalog, warehouse, signingName }: Flags,
  credentials: CatalogCredentials,
): CatalogOption | undefined {
  return catalog && /^\s*https?:/i.test(catalog)
    ? { uri: catalog.trim(), warehouse, signingName, ...credentials }
    : catalog;
}

export function buildTableOptions(flags: Flags, terminal: Terminal): GenerateOptions {
  const { at, moved, database, local, instance, consistency } = flags;
  const catalogCredentials = readCatalogCredentials(terminal);
  const catalog = buildCatalogOption(flags, catalogCredentials);
  return { at, moved, database, local, instance, catalog, catalogCredentials, consistency, ...toCopyOptions(flags) };
}
