import { type Command, InvalidArgumentError } from 'commander';
import type { ReplaySelection } from '../../analysis/report/profile-part.ts';
import type { Change } from '../../analysis/simulation/types.ts';
import { HotwarpError } from '../../base/errors.ts';
import { wholeNumber } from '../../base/option-values.ts';
import { printJson, screenFor } from '../print.ts';
import { whatifScreen } from '../screens/whatif.ts';
import {
  type FormatOptions,
  type ProfileOptions,
  usingProfile,
  withExamples,
  withFormats,
  withProfileOptions,
} from './options.ts';

type FilteredKind =
  'pin-copies' | 'overlap-copies' | 'unblock-copies' | 'merge-copies' | 'remove-waits' | 'remove-allocations';

interface Options extends ProfileOptions, ReplaySelection, FormatOptions {
  faster?: Change[];
  fasterCopies?: number;
  fasterHost?: number;
  graph?: true | string;
  linkSpeed?: number;
}

/** The changes that take a filter, with their help. Each is an option of the same name. */
const FILTERED_CHANGES: Record<FilteredKind, string> = {
  'pin-copies': 'memcpys of pageable memory use pinned memory',
  'overlap-copies': 'memcpys overlap kernels, on streams of their own',
  'unblock-copies': 'blocking memcpys are asynchronous',
  'merge-copies': 'each row of small memcpys is one memcpy',
  'remove-waits': 'the host does not synchronize',
  'remove-allocations': 'memory is not allocated and freed',
};

const FILTER_HELP = `
A filter is a text or /regex/ in a call's name, its call site (app.cu:88), "after KERNEL", or a
memcpy's direction (HtoD). Without one, only synchronizations, allocations and blocking memcpys
in loops are changed. Changes apply together. With none, each one that applies is tried by itself.`;

function positiveNumber(text: string): number {
  const value = Number(text.replace(/x$/, ''));
  if (!(value > 0 && Number.isFinite(value))) throw new InvalidArgumentError('It must be a number above 0, such as 2.');
  return value;
}

/** A kernel's name may hold a "=" itself. */
function kernelSpeedUp(text: string, earlier: Change[] = []): Change[] {
  const equalsAt = text.lastIndexOf('=');
  if (equalsAt < 0 && !/^[\d.+-]/.test(text)) throw new InvalidArgumentError(`Add the factor, as in ${text}=2.`);
  const kernels = equalsAt > 0 ? text.slice(0, equalsAt) : undefined;
  return [...earlier, { kind: 'speed-up-kernels', factor: positiveNumber(text.slice(equalsAt + 1)), kernels }];
}

function changesOf(options: Options): Change[] {
  const { faster = [], fasterCopies, fasterHost, graph, linkSpeed } = options;
  const filterOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
  const changes = [...faster];
  for (const kind of Object.keys(FILTERED_CHANGES) as FilteredKind[]) {
    const value = options[kind.replace(/-(\w)/, (_, letter) => letter.toUpperCase()) as keyof Options];
    const speed = kind === 'pin-copies' && linkSpeed ? { bytesPerSecond: linkSpeed * 1e9 } : {};
    if (value !== undefined) changes.push({ kind, matching: filterOf(value), ...speed });
  }
  if (linkSpeed && !changes.some(({ kind }) => kind === 'pin-copies'))
    throw new HotwarpError('--link-speed is the speed of pinned copies. Add --pin-copies.');
  if (fasterCopies) changes.push({ kind: 'speed-up-copies', factor: fasterCopies });
  if (graph !== undefined) changes.push({ kind: 'use-graph', kernels: filterOf(graph) });
  if (fasterHost) changes.push({ kind: 'speed-up-host', factor: fasterHost });
  return changes;
}

async function printWhatif(paths: string[], options: Options): Promise<void> {
  const changes = changesOf(options);
  const whatIf = await usingProfile(paths, options, (profile) => profile.whatif(changes, options));
  if (options.json) printJson(whatIf);
  else process.stdout.write(whatifScreen(whatIf, changes.length > 0, screenFor(process.stdout)));
}

export function addWhatifCommand(program: Command): void {
  const command = program
    .command('whatif')
    .description('print the critical path, and predict what a change would save')
    .argument('<profile...>', 'profiles, spools, or folders of them')
    .option(
      '--faster <kernels=factor>',
      'these kernels are so many times as fast; a bare factor is for all (may be repeated)',
      kernelSpeedUp,
    )
    .option('--faster-copies <factor>', 'memcpys between host and GPU are so many times as fast', positiveNumber)
    .option('--faster-host <factor>', 'host code between launches is so many times as fast', positiveNumber);
  for (const [kind, description] of Object.entries(FILTERED_CHANGES)) command.option(`--${kind} [filter]`, description);
  command
    .option('--graph [kernels]', 'loops of launches run as CUDA graphs')
    .option('--link-speed <GB/s>', 'the bandwidth of pinned memcpys (default: from the run or the GPU)', positiveNumber)
    .option('--max-events <count>', 'simulate only the middle of a run with more (default: 1000000)', wholeNumber)
    .addHelpText('after', FILTER_HELP)
    .action(printWhatif);
  withExamples(
    withFormats(withProfileOptions(command), 'json'),
    'hotwarp whatif app-1.hotwarp --steady',
    'hotwarp whatif app-1.hotwarp --faster gather=2 --pin-copies',
    'hotwarp whatif app-1.hotwarp --remove-waits solver.cu:88',
  );
}
