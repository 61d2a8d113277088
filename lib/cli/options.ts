import { InvalidArgumentError, Option } from 'commander';
import { parseByteSize, SIZE_EXAMPLES } from '../api/byte-size.js';
import { DEFAULT_INSTANCE } from '../aws/deployment.js';
import { COPY_OPTION_SPECS, type OptionSpec } from '../reconcile/copy-options.js';

const CATALOG_GROUP = 'Catalog:';
const COPY_GROUP = 'Rewritten copies (for deleted rows and renamed columns):';

export const createJsonOption = () => new Option('--json', 'print one JSON value');

export const createFormatOptions = () => [createJsonOption(), new Option('--csv', 'print CSV').conflicts('json')];

export const createVersionOptions = () => [
  new Option(
    '--at <when>',
    'a version, snapshot id, branch, tag, or a time such as 2024-03-09T17:00 (UTC unless it has a zone); a date alone means the start of that day',
  ),
  createMovedOption(),
];

export const createMovedOption = () =>
  new Option('--moved', 'read an Iceberg table that was copied away from its recorded location');

export const createLimitOption = (help = 'print only the first rows') =>
  new Option('--limit <count>', help).argParser(parseCountArgument);

export const createCatalogOptions = (helpSuffix = ' (default: glue)') =>
  [
    new Option('--catalog <catalog>', `glue, sqlite:///catalog.db or the URL of a REST catalog${helpSuffix}`),
    new Option('--warehouse <name>', "a REST catalog's warehouse"),
    new Option('--signing-name <service>', 'sign REST requests with SigV4, for glue or s3tables'),
  ].map((option) => option.helpGroup(CATALOG_GROUP));

export const createNameOptions = () => [
  ...createCatalogOptions(),
  new Option('--database <name>', 'the database of an unqualified table name').helpGroup(CATALOG_GROUP),
  createLocalOption(),
  createInstanceOption(),
];

export function createOptionFromSpec(key: string, spec: OptionSpec, valueName: string = spec.type): Option {
  const name = key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  const flags = spec.type === 'boolean' ? `--${spec.isDefaultTrue ? 'no-' : ''}${name}` : `--${name} <${valueName}>`;
  return new Option(flags, spec.description);
}

export const createCopyOptions = () =>
  Object.entries(COPY_OPTION_SPECS).map(([key, spec]) => {
    const option = createOptionFromSpec(key, spec, spec.type === 'list' ? 'directory' : undefined);
    if (spec.type === 'size') option.argParser(parseSizeArgument);
    if (spec.type === 'list') option.argParser((directory, previous: string[] = []) => [...previous, directory]);
    return option.helpGroup(COPY_GROUP);
  });

export const createConsistencyOption = () =>
  new Option(
    '--consistency <level>',
    'table: partitions that rows may move between fail briefly while they are written; partition: they never fail, but a query may mix versions (default: table)',
  ).choices(['table', 'partition']);

export const createInstanceOption = () =>
  new Option('--instance <name>', `the deployed stack's instance name (default: ${DEFAULT_INSTANCE})`);

export const createLocalOption = () =>
  new Option('--local <directory>', 'use a directory that `tidemark local` ran on, instead of AWS').conflicts(
    'instance',
  );

function parseCountArgument(text: string): number {
  if (!/^\d+$|^\d{1,3}([,_]\d{3})+$/.test(text.trim()))
    throw new InvalidArgumentError('Give a whole number, such as 20.');
  return Number(text.replace(/[,_]/g, ''));
}

function parseSizeArgument(text: string): number {
  const bytes = parseByteSize(text);
  if (bytes === undefined) throw new InvalidArgumentError(SIZE_EXAMPLES);
  return bytes;
}
