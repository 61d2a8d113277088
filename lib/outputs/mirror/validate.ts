import { type CopyOptions, DEFAULT_COPY_BUDGET_BYTES } from '../../reconcile/copy-options.js';
import { isListable, validateFile, validateFileSource } from '../../rewrite/validate-file.js';
import type { DataFile, DeletionVector } from '../../table/data-file.js';
import { TidemarkError } from '../../table/errors.js';
import { createUnsupportedError } from './errors.js';

export function requireValidFile(file: DataFile, table: string): void {
  if (!isListable(file, table)) requireValidPath(file, table);
}

export function requireReadableVector(vector: DeletionVector, table: string, options: CopyOptions): void {
  requireValidPath(vector, table);
  requireAllowedSource(vector, table, options);
}

/** `reason` says why `file` needs a copy. */
export function requireCopyAllowed(file: DataFile, reason: string, table: string, options: CopyOptions): void {
  if (options.rewrite === false) {
    throw createUnsupportedError(file.path, `${reason}, and rewriting is disabled`, 'Allow rewriting.');
  }
  requireAllowedSource(file, table, options);
}

export function requireCopyBudget(byteCount: number, table: string, options: CopyOptions): void {
  const { copyBudgetBytes = DEFAULT_COPY_BUDGET_BYTES } = options;
  if (byteCount <= copyBudgetBytes) return;
  const problem = `the mirror needs at least ${byteCount} bytes of copies, and the copy budget is ${copyBudgetBytes}`;
  throw new TidemarkError('LIMIT_EXCEEDED', problem, { location: table, remedy: 'Raise the copy budget.' });
}

function requireValidPath(file: DataFile | DeletionVector, table: string): void {
  const block = validateFile(file, table);
  if (block) throw createUnsupportedError(table, block.detail, "Rewrite that file with the table's own engine.");
}

function requireAllowedSource(file: DataFile | DeletionVector, table: string, { copyFrom = [] }: CopyOptions): void {
  const block = validateFileSource(file, [table, ...copyFrom]);
  if (block) throw createUnsupportedError(table, block.detail, "Add that file's directory to copyFrom.");
}
