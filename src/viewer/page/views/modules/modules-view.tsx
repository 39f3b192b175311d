/** The tree of modules, with the time of the forward and the backward pass as bars. */

import type { JSX } from 'preact';
import { modulesSection } from '../../../../analysis/operators/modules-section.ts';
import type { ModuleSummary } from '../../../../analysis/operators/types.ts';
import type { Report } from '../../../../analysis/report/types.ts';
import { maxBy } from '../../../../base/collections.ts';
import { formatCount, formatDuration, formatShare } from '../../../../base/format.ts';
import { Missing } from '../../parts/missing.tsx';
import { tipOf } from '../../parts/tooltip.tsx';
import { amend, route } from '../../state/route.ts';
import { useUrlToggles } from '../../state/url-state.ts';

/** A tree of more rows starts with only its costly branches open. */
const MOST_ROWS_AT_FIRST = 30;
const LEAST_OPEN_SHARE = 0.05;

interface TreeRow {
  module: ModuleSummary;
  /** Its place in the report's list, by which the URL knows it. */
  key: string;
  /** Absent where it has no submodules. */
  isOpen?: boolean;
  /** It stands for more modules than its parent does. */
  isFolded: boolean;
}

const timeOf = ({ forwardNs, backwardNs }: ModuleSummary): number => forwardNs + backwardNs;
const durationText = (ns: number): string => (ns > 0 ? formatDuration(ns) : '–');

/** The rows whose ancestors are all open. `toggled` has the branches that differ from how the tree started. */
function visibleRows(modules: ModuleSummary[], longestNs: number, toggled: ReadonlySet<string>): TreeRow[] {
  const { opened } = route.value;
  const startsOpen = (module: ModuleSummary): boolean =>
    opened ? opened === 'all' : modules.length <= MOST_ROWS_AT_FIRST || timeOf(module) >= LEAST_OPEN_SHARE * longestNs;
  const rows: TreeRow[] = [];
  const instancesByDepth: number[] = [];
  let closedDepth = Infinity;
  for (const [index, module] of modules.entries()) {
    if (module.depth > closedDepth) continue;
    const key = String(index);
    const isOpen = modules[index + 1]?.depth > module.depth ? startsOpen(module) !== toggled.has(key) : undefined;
    closedDepth = isOpen === false ? module.depth : Infinity;
    instancesByDepth[module.depth] = module.instances;
    rows.push({ module, key, isOpen, isFolded: module.instances > (instancesByDepth[module.depth - 1] ?? 1) });
  }
  return rows;
}

function ModuleName({ module, isOpen, isFolded, onToggle }: TreeRow & { onToggle: () => void }): JSX.Element {
  const { name, label, depth, className, instances } = module;
  const text = (
    <>
      {label} {className && !label.split('.').includes(className) && <span class="dim">{className}</span>}{' '}
      {isFolded && <span class="pill">×{formatCount(instances)}</span>}
    </>
  );
  return (
    <div class="module" style={{ '--depth': depth }} title={name}>
      {isOpen === undefined ? (
        text
      ) : (
        <button type="button" aria-expanded={isOpen} onClick={onToggle}>
          {text}
        </button>
      )}
    </div>
  );
}

function PassBars({ module, longestNs }: { module: ModuleSummary; longestNs: number }): JSX.Element {
  const { name, forwardNs, backwardNs, selfForwardNs, selfBackwardNs } = module;
  const passText = (pass: string, timeNs: number, selfNs: number): string | undefined => {
    const own = selfNs > 0 && selfNs < timeNs ? `, ${formatDuration(selfNs)} of it outside submodules` : '';
    return timeNs > 0 ? `${pass} ${formatDuration(timeNs)}${own}` : undefined;
  };
  return (
    <div
      class="passes"
      {...tipOf(name, passText('Forward', forwardNs, selfForwardNs), passText('Backward', backwardNs, selfBackwardNs))}
    >
      {forwardNs > 0 && <span class="is-forward" style={{ width: `${(100 * forwardNs) / longestNs}%` }} />}
      {backwardNs > 0 && <span class="is-backward" style={{ width: `${(100 * backwardNs) / longestNs}%` }} />}
    </div>
  );
}

export function ModulesView({ report }: { report: Report }): JSX.Element {
  const { modules, moduleCoverage } = report;
  const [toggled, toggle] = useUrlToggles('branches');
  const longest = maxBy(modules, timeOf);
  if (!longest)
    return (
      <div class="page narrow">
        <Missing text={modulesSection.whenEmpty} />
      </div>
    );
  const hasBackward = modules.some(({ backwardNs }) => backwardNs > 0);
  const figures: Record<string, (module: ModuleSummary) => string> = {
    Time: (module) => formatDuration(timeOf(module)),
    Share: (module) => (moduleCoverage ? formatShare(timeOf(module) / moduleCoverage.kernelTimeNs) : '–'),
    ...(hasBackward
      ? {
          Forward: ({ forwardNs }) => durationText(forwardNs),
          Backward: ({ backwardNs }) => durationText(backwardNs),
        }
      : {}),
    Self: ({ selfForwardNs, selfBackwardNs }) => durationText(selfForwardNs + selfBackwardNs),
  };
  return (
    <div class="page fitted">
      <section class="card">
        <div class="card-head">
          <h2>Modules</h2>
          <span class="spacer" />
          <button type="button" onClick={() => amend({ opened: 'all', branches: undefined })}>
            Expand all
          </button>
          <button type="button" onClick={() => amend({ opened: 'none', branches: undefined })}>
            Collapse all
          </button>
        </div>
        <div class="scroller">
          <table>
            <thead>
              <tr>
                <th>Module</th>
                <th class="passes-column">
                  <span class="legend">
                    {(hasBackward ? ['forward', 'backward'] : ['forward']).map((pass) => (
                      <span key={pass}>
                        <span class={`swatch is-${pass}`} />
                        {pass}
                      </span>
                    ))}
                  </span>
                </th>
                {Object.keys(figures).map((title) => (
                  <th key={title} class="number">
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {visibleRows(modules, timeOf(longest), toggled).map((row) => (
                <tr key={row.key}>
                  <td>
                    <ModuleName {...row} onToggle={() => toggle(row.key)} />
                  </td>{' '}
                  <td>
                    <PassBars module={row.module} longestNs={timeOf(longest)} />
                  </td>
                  {Object.entries(figures).map(([title, textOf]) => (
                    <td key={title} class="number">
                      {textOf(row.module)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </section>
      <p class="dim footnote">
        Times are of kernels, and include submodules. ×N adds up N modules that are alike.{' '}
        {modulesSection.footnote?.(report)}
      </p>
    </div>
  );
}
