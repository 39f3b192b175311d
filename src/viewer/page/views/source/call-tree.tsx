import type { JSX } from 'preact';
import type { CallTreeNode, LineCost } from '../../../../analysis/attribution/types.ts';
import { placeText } from '../../../../analysis/kernels/wording.ts';
import { formatShare } from '../../../../base/format.ts';
import { hrefTo } from '../../state/route.ts';
import { lineRoute } from './code-selection.ts';

const LEAST_SHARE = 0.001;

function flattened(node: CallTreeNode, depth = 0): [CallTreeNode, number][] {
  const children = node.children.filter(({ totalShare }) => totalShare >= LEAST_SHARE);
  return [[node, depth], ...children.flatMap((child) => flattened(child, depth + 1))];
}

interface Props {
  root: CallTreeNode;
  lines: LineCost[];
  /** False where the kernel has no code to open. */
  isLinked?: boolean;
}

export function CallTree({ root, lines, isLinked = true }: Props): JSX.Element {
  return (
    <table class="call-tree">
      <thead>
        <tr>
          <th class="grows">Device functions</th>
          <th class="number">Total</th>
          <th class="number">Self</th>
        </tr>
      </thead>
      <tbody>
        {flattened(root).map(
          ([{ name, fullName, totalShare, selfShare, calledAt, inlined, estimated }, depth], index) => {
            const place = lines.find((line) => line.function === (depth > 0 ? name : undefined)) ?? calledAt;
            return (
              <tr key={index}>
                <td class="grows" title={fullName} style={{ paddingLeft: `${8 + 14 * depth}px` }}>
                  {place && isLinked ? <a href={hrefTo(lineRoute(place))}>{name}</a> : name}
                  {calledAt && (
                    <span class="dim">
                      {' '}
                      {inlined ? 'inlined' : 'called'} at {placeText(calledAt, place)}
                    </span>
                  )}
                </td>
                <td class="number">
                  {estimated && '~'}
                  {formatShare(totalShare)}
                </td>
                <td class="number">{formatShare(selfShare)}</td>
              </tr>
            );
          },
        )}
      </tbody>
    </table>
  );
}
