import { CONTEXT_KEYS } from '../../cdk/context-keys.js';
import type { TemplateOptions } from '../../cdk/standalone-template.js';
import type { OptionSpec } from '../../reconcile/copy-options.js';
import { TidemarkError } from '../../table/errors.js';
import type { Action } from '../flags.js';
import { printResult } from '../output/print.js';
import { EXIT } from '../terminal.js';

export const runTemplate: Action = async (outputDirectory, flags, terminal) => {
  const values = flags as Record<string, unknown>;
  const assets = values.assets as TemplateOptions['assets'];
  // Commander reports an absent --no-<key> as true, which is not always the construct's default.
  const context = Object.entries<OptionSpec>(CONTEXT_KEYS)
    .filter(([key, { isDefaultTrue }]) => values[key] !== (isDefaultTrue ? true : undefined))
    .map(([key]) => [key, values[key]]);
  const { writeStandaloneTemplate, TEMPLATE_FILE } = await loadTemplateWriter();
  const files = writeStandaloneTemplate({ outputDirectory, assets, context: Object.fromEntries(context) });
  const location = `s3://${assets.bucket}/${assets.prefix}`;
  await printResult(terminal, flags, { directory: outputDirectory, assets: location, files }, [
    `Wrote ${TEMPLATE_FILE} and ${files.length - 1} zip files to ${outputDirectory}.`,
    `Upload them to ${location}, then create the stack with CAPABILITY_IAM.`,
  ]);
  return EXIT.done;
};

/** The CDK is an optional peer dependency, because it is larger than all other dependencies together. */
function loadTemplateWriter() {
  return import('../../cdk/standalone-template.js').catch((cause) => {
    if (cause.code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    const remedy = 'Run npm install aws-cdk-lib constructs in the project that has tidemark.';
    throw new TidemarkError('USAGE', 'tidemark template needs the CDK library', { remedy, cause });
  });
}
