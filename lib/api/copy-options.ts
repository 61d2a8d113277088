import { type CopyOptions, pickCopyOptions } from '../reconcile/copy-options.js';
import { createCorruptFileError, getErrorMessage } from '../table/errors.js';
import { requireValidOptions } from './option-rules.js';
import { parseLocation } from './reference.js';

/** The public name of `CopyOptions`. */
export type ServingOptions = CopyOptions;

/** Validates the options that `file` holds, since anyone with write access to it may have changed them. */
export function parseStoredOptions(file: string, options: object | undefined): CopyOptions {
  try {
    requireValidOptions({ ...options });
  } catch (error) {
    throw createCorruptFileError(file, getErrorMessage(error));
  }
  return { ...options };
}

/** Returns the copy options of `options`. Those that it does not set are taken from `defaults`. */
export function resolveCopyOptions(options: CopyOptions, defaults: CopyOptions = {}): CopyOptions {
  const given = Object.entries({ ...options, copyFrom: options.copyFrom?.map(parseLocation) });
  return pickCopyOptions({ ...defaults, ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) });
}
