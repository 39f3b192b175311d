/** Collects the answers that an exported page needs. */
import type { Report } from '../../analysis/report/types.ts';
import { baseName, formatCount, formatDuration } from '../../base/format.ts';
import type { Notice } from '../../profile/manifest.ts';
import { type EmbeddedProfile, WHOLE_QUERIES, type WholeQuery } from '../protocol/queries.ts';
import type { ProfileQueries } from './profile-queries.ts';

/** These limits keep the file to some megabytes, and its tab within a few hundred. */
const MOST_SLICES = 300_000;
const MOST_KERNELS = 100;
const MOST_INSTRUCTIONS = 300_000;

/** A compiler's log quotes the source. */
function withoutSource(report: Report): Report {
  return {
    ...report,
    kernels: report.kernels.map((kernel) => ({ ...kernel, lines: kernel.lines?.map(({ text: _, ...line }) => line) })),
    programs: report.programs.map(({ log: _, ...program }) => program),
    warnings: report.notices.filter(({ code }) => code !== 'build-failed').map(({ text }) => text),
    notices: report.notices.filter(({ code }) => code !== 'build-failed'),
  };
}

async function costliestCode(
  queries: ProfileQueries,
  { kernels }: Report,
  withSource: boolean,
): Promise<EmbeddedProfile['code']> {
  const embedded: EmbeddedProfile['code'] = [];
  let instructions = 0;
  for (const { shortName } of kernels.slice(0, MOST_KERNELS)) {
    if (instructions > MOST_INSTRUCTIONS) break;
    const code = await queries.code(shortName);
    const bare = {
      sources: [],
      listings: [],
      callTree: code.callTree,
      warnings: ['This page was exported without source code.'],
    };
    embedded.push([shortName, withSource ? code : bare]);
    for (const listing of withSource ? code.listings : []) instructions += listing.instructions.length;
  }
  return embedded;
}

export async function embedProfile(queries: ProfileQueries, withSource: boolean): Promise<EmbeddedProfile> {
  const answers = await Promise.all(WHOLE_QUERIES.map(async (name) => [name, await queries[name]()]));
  const whole = Object.fromEntries(answers) as Pick<EmbeddedProfile, WholeQuery>;
  const { slices, bucketNs } = await (await queries.events()).whole(MOST_SLICES);
  return {
    ...whole,
    summary: { ...whole.summary, paths: whole.summary.paths.map(baseName) },
    report: withSource ? whole.report : withoutSource(whole.report),
    timeline: { ...whole.timeline, finestBucketNs: bucketNs },
    slices,
    code: await costliestCode(queries, whole.report, withSource),
  };
}

/** What the page lacks that `hotwarp view` has. */
export function omissionsOf({ timeline, report, code }: EmbeddedProfile): Notice[] {
  const omissions: Notice[] = [];
  if (timeline.finestBucketNs !== undefined)
    omissions.push({
      code: 'page-coarse-timeline',
      text: `A page holds up to ${formatCount(MOST_SLICES)} events, so its timeline is in steps of ${formatDuration(timeline.finestBucketNs)}, without search or totals. For every event, cut out a part with --from and --to.`,
    });
  if (report.kernels.slice(code.length).some(({ lines }) => lines?.length))
    omissions.push({
      code: 'page-without-some-code',
      text: `The page holds the code of the ${formatCount(code.length)} costliest of ${formatCount(report.kernels.length)} kernels. Choose others with --kernels.`,
    });
  return omissions;
}
