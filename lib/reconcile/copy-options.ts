/**
 * How to publish files that a plain Parquet reader would misread. For a table that a stack or `tidemark local` publishes,
 * their settings replace the defaults.
 */
export interface CopyOptions {
  /**
   * False blocks the partitions that would need rewritten copies.
   * @default true
   */
  readonly rewrite?: boolean;
  /**
   * Copies each partition's files into one directory, for Redshift Spectrum.
   * @default false
   */
  readonly oneFolder?: boolean;
  /**
   * The maximum size of one table's copies.
   * @default 10 GiB
   */
  readonly copyBudgetBytes?: number;
  /**
   * Directories or `s3://` prefixes outside a table from which its files may be read and copied.
   * @default - only a table's own files are copied
   */
  readonly copyFrom?: readonly string[];
}

export const DEFAULT_COPY_BUDGET_BYTES = 10 * 2 ** 30;

/** An option as it is written on the command line and in CDK's context. */
export interface OptionSpec {
  readonly type: 'text' | 'list' | 'boolean' | 'number' | 'size' | 'duration' | 'json' | 'arn';
  /** The command line then has the option `--no-<key>`, which `description` describes. */
  readonly isDefaultTrue?: boolean;
  readonly description: string;
}

/** The copy options as the command line and the construct take them, with the budget as a size. */
export type CopyArguments = Omit<CopyOptions, 'copyBudgetBytes'> & { readonly copyBudget?: number };

/** The command's options, CDK's context keys and the validation of the library and the construct derive from this. */
export const COPY_OPTION_SPECS = {
  rewrite: { type: 'boolean', isDefaultTrue: true, description: 'make no copies: block the partitions that need them' },
  oneFolder: { type: 'boolean', description: "copy each partition's files into one directory, for Redshift Spectrum" },
  copyBudget: { type: 'size', description: 'the most to copy for a table, such as 500MB (default: 10GiB)' },
  copyFrom: { type: 'list', description: 'also copy files from this directory outside the table; repeatable' },
} as const satisfies Record<keyof CopyArguments, OptionSpec>;

/** Leaves the defaults undefined, so that they do not override the options stored for a table. */
export function toCopyOptions({ rewrite, oneFolder, copyBudget, copyFrom }: CopyArguments): CopyOptions {
  return {
    rewrite: rewrite === false ? false : undefined,
    oneFolder: oneFolder || undefined,
    copyBudgetBytes: copyBudget,
    copyFrom,
  };
}

/** The order of the members is stored, in the manifests' settings hash. */
export function pickCopyOptions({ rewrite, oneFolder, copyBudgetBytes, copyFrom }: CopyOptions): CopyOptions {
  return { rewrite, oneFolder, copyBudgetBytes, copyFrom };
}
