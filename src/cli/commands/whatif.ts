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

/** Each is an option of that name. */
const FILTERED_CHANGES: Record<FilteredKind, string> = {
  'pin-copies': 'copies of pageable memory use pinned memory',
  'overlap-copies': 'copies run beside kernels, on streams of their own',
  'unblock-copies': 'blocking copies return at once',
  'merge-copies': 'each row of small copies is one copy',
  'remove-waits': 'the host does not wait',
  'remove-allocations': 'memory is not allocated and freed',
};

const FILTER_HELP = `
A filter is a text or /regex/ in a call's name, its place (app.cu:88), "after KERNEL", or a
copy's direction (HtoD). Without one, waits, allocations and blocking copies are those in loops.
Changes apply together. With none, each one that applies is tried by itself.`;

function positiveNumber(text: string): number {
  const value = Number(text.replace(/x$/, ''));
  if (!(value > 0 && Number.isFinite(value))) throw new InvalidArgumentError('It must be a number above 0, such as 2.');
  return value;
}

/** A kernel's name may hold a "=" itself. */
function kernelSpeedUp(text: string, earlier: Change[] = []): Change[] {
  const at = text.lastIndexOf('=');
  if (at < 0 && !/^[\d.+-]/.test(text)) throw new InvalidArgumentError(`Add the factor, as in ${text}=2.`);
  const kernels = at > 0 ? text.slice(0, at) : undefined;
  return [...earlier, { kind: 'speed-up-kernels', factor: positiveNumber(text.slice(at + 1)), kernels }];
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
  const found = await usingProfile(paths, options, (profile) => profile.whatif(changes, options));
  if (options.json) printJson(found);
  else process.stdout.write(whatifScreen(found, changes.length > 0, screenFor(process.stdout)));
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
    .option('--faster-copies <factor>', 'copies between host and GPU are so many times as fast', positiveNumber)
    .option('--faster-host <factor>', 'host code between launches is so many times as fast', positiveNumber);
  for (const [kind, description] of Object.entries(FILTERED_CHANGES)) command.option(`--${kind} [filter]`, description);
  command
    .option('--graph [kernels]', 'loops of launches run as graphs')
    .option('--link-speed <GB/s>', 'of pinned copies, if not that of the run or the GPU', positiveNumber)
    .option('--max-events <count>', 'replay only the middle of a run with more (default: 1000000)', wholeNumber)
    .addHelpText('after', FILTER_HELP)
    .action(printWhatif);
  withExamples(
    withFormats(withProfileOptions(command), 'json'),
    'hotwarp whatif app-1.hotwarp --steady',
    'hotwarp whatif app-1.hotwarp --faster gather=2 --pin-copies',
    'hotwarp whatif app-1.hotwarp --remove-waits solver.cu:88',
  );
}
