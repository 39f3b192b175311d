/** What a profile says about each source file, kept so that the profile itself can be closed. */

import { type PlacedFinding, placedFindings } from '../analysis/advice/finding-places.ts';
import type { LineCost } from '../analysis/attribution/types.ts';
import type { LineNumber } from '../analysis/compare/line-map.ts';
import type { KernelReport } from '../analysis/kernels/types.ts';
import { getOrCreate } from '../base/collections.ts';
import { Profile } from '../library/profile.ts';
import type { SourceText } from '../profile/source-files.ts';

export interface KernelLine {
  kernel: KernelReport;
  cost: LineCost;
}

/** Lines are numbered as they were when it was compiled. */
export interface ProfiledFile {
  source: SourceText;
  /** A line of a shared function has a cost in each kernel, the costliest kernel first. */
  costs: Map<LineNumber, KernelLine[]>;
  /** The kernels whose heading is on each line. */
  headings: Map<LineNumber, KernelReport[]>;
  findings: Required<PlacedFinding>[];
}

export async function loadProfiledFiles(path: string, sourceRoots: string[] | undefined): Promise<ProfiledFile[]> {
  const profile = await Profile.open(path, { sourceRoots });
  try {
    const report = await profile.report();
    const files = new Map<string, ProfiledFile>();
    const fileAt = (file: string): ProfiledFile =>
      getOrCreate(files, file, () => ({
        source: profile.source(file),
        costs: new Map(),
        headings: new Map(),
        findings: [],
      }));
    for (const kernel of report.kernels) {
      const { definedAt, lines = [] } = kernel;
      if (definedAt) getOrCreate(fileAt(definedAt.file).headings, definedAt.line, () => []).push(kernel);
      for (const cost of lines) getOrCreate(fileAt(cost.file).costs, cost.line, () => []).push({ kernel, cost });
    }
    for (const { place, ...finding } of placedFindings(report))
      if (place) fileAt(place.file).findings.push({ ...finding, place });
    return [...files.values()];
  } finally {
    profile.close();
  }
}
