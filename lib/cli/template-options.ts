import { InvalidArgumentError, Option } from 'commander';
import { CONTEXT_KEYS } from '../cdk/context-keys.js';
import type { OptionSpec } from '../reconcile/copy-options.js';
import { createOptionFromSpec } from './options.js';

/** One option for each context key of `cdk deploy`. The values stay text, which the stack parses. */
export function createTemplateOptions(): Option[] {
  const assets = new Option('--assets <prefix>', "the s3:// prefix that you will upload to, in the stack's Region");
  const options = Object.entries(CONTEXT_KEYS).map(([key, spec]) => createContextOption(key, spec));
  return [assets.argParser(parseAssetsPrefix).makeOptionMandatory(), ...options];
}

function createContextOption(key: string, spec: OptionSpec): Option {
  const option = createOptionFromSpec(key, spec).makeOptionMandatory(key === 'sources');
  // Otherwise a second --exclude would replace the first.
  return spec.type === 'list'
    ? option.argParser((list, previous?: string) => (previous ? `${previous},${list}` : list))
    : option;
}

function parseAssetsPrefix(text: string): { bucket: string; prefix: string } {
  const [, bucket, path = ''] =
    /^s3:\/\/([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])((?:\/[\w.=-]+)*)\/?$/.exec(text.trim()) ?? [];
  if (!bucket) throw new InvalidArgumentError('Write s3://bucket/prefix/, with letters, digits and . _ = - only.');
  return { bucket, prefix: `${path}/`.slice(1) };
}
