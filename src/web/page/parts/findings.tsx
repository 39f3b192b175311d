import type { JSX } from 'preact';
import { evidenceText } from '../../../display/screens/finding-rows.ts';
import type { Finding, Report } from '../../../model/report.ts';
import { baseName, formatDuration } from '../../../model/units.ts';
import { hrefTo } from '../state/route.ts';
import { WithCode } from './card.tsx';
import { sourceRoute } from './kernel-link.tsx';

function FindingItem({ finding, report }: { finding: Finding; report: Report }): JSX.Element {
  const { summary, advice, savingNs, savingBasis, confidence, file, line } = finding;
  const kernel = report.kernels.find(({ name }) => name === finding.kernel);
  const place = file && line ? `${baseName(file)}:${line}` : undefined;
  const isInKernel = kernel?.lines?.some((own) => own.file === file) || kernel?.definedAt?.file === file;
  return (
    <li class="finding">
      <p>
        <strong>
          {confidence === 'low' && 'Likely: '}
          <WithCode text={summary} />
        </strong>{' '}
        {advice}
      </p>
      <div class="finding-foot">
        {savingNs ? (
          <span class="pill hot">saves up to {formatDuration(savingNs)}</span>
        ) : (
          savingBasis && <span class="pill">no gain</span>
        )}
        {kernel ? (
          <a href={hrefTo(sourceRoute(kernel.shortName, isInKernel ? finding : undefined))}>
            {(isInKernel && place) || 'Source'}
          </a>
        ) : (
          <>
            {place && <span>{place}</span>}
            <a href={hrefTo({ view: 'timeline' })}>Timeline</a>
          </>
        )}
        <details>
          <summary>Evidence</summary>
          <p class="dim">{evidenceText(finding)}</p>
        </details>
      </div>
    </li>
  );
}

export function Findings({ findings, report }: { findings: Finding[]; report: Report }): JSX.Element {
  return (
    <ol class="findings">
      {findings.map((finding, index) => (
        <FindingItem key={index} finding={finding} report={report} />
      ))}
    </ol>
  );
}
