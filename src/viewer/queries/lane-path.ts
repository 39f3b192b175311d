import type { ProfilePart } from '../../analysis/report/profile-part.ts';
import type { PathSegment } from '../../analysis/simulation/types.ts';
import type { Lane } from '../../analysis/timeline/types.ts';
import { HotwarpError } from '../../base/errors.ts';
import type { LanePath } from '../protocol/queries.ts';

const MOST_SEGMENTS = 20_000;
const MOST_TOTALS = 50;

function keyOf({ process, thread, device, stream }: PathSegment): string {
  return thread === undefined ? `${process}:stream:${device ?? -1}:${stream ?? 0}` : `${process}:call:${thread}:0`;
}

export async function lanePath(part: ProfilePart, lanes: Lane[]): Promise<LanePath> {
  const laneOf = new Map(
    lanes.map(({ process, family, owner, slot }, lane) => [`${process}:${family}:${owner}:${slot}`, lane]),
  );
  try {
    const { segments, totals, warnings } = await part.criticalPath({ maxSegments: MOST_SEGMENTS });
    return {
      segments: segments.map((segment) => ({
        startNs: segment.startNs,
        endNs: segment.endNs,
        lane: laneOf.get(keyOf(segment)) ?? -1,
      })),
      totals: totals.filter(({ timeNs }) => timeNs > 0).slice(0, MOST_TOTALS),
      warnings,
    };
  } catch (error) {
    if (error instanceof HotwarpError) return { segments: [], totals: [], warnings: [error.message] };
    throw error;
  }
}
