/** One request of a warp: its lanes above, with lines to the sectors or banks that they touch below. */

import type { JSX } from 'preact';
import type { AccessPattern } from '../../../../analysis/attribution/types.ts';
import { accessSentence, isWasteful } from '../../../../analysis/kernels/access-wording.ts';
import { groupBy, unique } from '../../../../base/collections.ts';
import { counted } from '../../../../base/format.ts';
import { SECTOR_BYTES, WARP_SIZE } from '../../../../gpu/hardware.ts';
import { BANK_BYTES, BANKS } from '../../../../gpu/requests.ts';
import { WithCode } from '../../parts/card.tsx';

const WIDTH = 320;
const LANE_WIDTH = WIDTH / WARP_SIZE;
const ROW_HEIGHT = 8;
const MEMORY_TOP = 30;
/** The deepest stack of words in one bank is drawn this high. */
const STACK_HEIGHT = 32;
const WIDEST_SECTOR = 80;

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface Layout {
  caption: string;
  height: number;
  /** All that the hardware moves, and the parts of it that lanes asked for. */
  moved: Box[];
  used: Box[];
  middleOf: (offset: number) => number;
}

/** Sectors stand side by side, with a gap where memory is passed over. */
function sectorLayout(offsets: number[], bytes: number): Layout {
  const sectors = unique(offsets.map((offset) => Math.floor(offset / SECTOR_BYTES))).sort((a, b) => a - b);
  const pitch = Math.min(WIDEST_SECTOR, WIDTH / sectors.length);
  const widthOf = (index: number): number => pitch - (sectors[index + 1] > sectors[index] + 1 ? pitch / 4 : 1);
  const placeOf = (offset: number): { x: number; width: number } => {
    const index = sectors.indexOf(Math.floor(offset / SECTOR_BYTES));
    const perByte = widthOf(index) / SECTOR_BYTES;
    return { x: index * pitch + (offset % SECTOR_BYTES) * perByte, width: Math.max(1, bytes * perByte) };
  };
  const row = { y: MEMORY_TOP, height: 2 * ROW_HEIGHT };
  return {
    caption: `${counted(sectors.length, 'sector')} of ${SECTOR_BYTES} bytes; the filled part is used`,
    height: MEMORY_TOP + row.height,
    moved: sectors.map((_, index) => ({ ...row, x: index * pitch, width: widthOf(index) })),
    used: unique(offsets).map((offset) => ({ ...row, ...placeOf(offset) })),
    middleOf: (offset) => placeOf(offset).x + placeOf(offset).width / 2,
  };
}

/** The different words of one bank pile up under it. */
function bankLayout(offsets: number[], bytes: number): Layout {
  const bankOf = (offset: number): number => Math.floor(offset / BANK_BYTES) % BANKS;
  const stacks = [...groupBy(unique(offsets.map((offset) => offset - (offset % BANK_BYTES))), bankOf)];
  const deepest = Math.max(...stacks.map(([, words]) => words.length));
  const step = Math.min(ROW_HEIGHT, STACK_HEIGHT / deepest);
  const width = Math.ceil(bytes / BANK_BYTES) * LANE_WIDTH - 1;
  return {
    caption: `${BANKS} banks; the deepest is asked for ${counted(deepest, 'word')}`,
    height: MEMORY_TOP + Math.max(ROW_HEIGHT, step * deepest),
    moved: Array.from({ length: BANKS }, (_, bank) => ({
      x: bank * LANE_WIDTH,
      y: MEMORY_TOP,
      width: LANE_WIDTH - 1,
      height: ROW_HEIGHT - 1,
    })),
    used: stacks.flatMap(([bank, words]) =>
      words.map((_, depth) => ({
        x: bank * LANE_WIDTH,
        y: MEMORY_TOP + depth * step,
        width,
        height: step > 2 ? step - 1 : step,
      })),
    ),
    middleOf: (offset) => bankOf(offset) * LANE_WIDTH + width / 2,
  };
}

function Picture({ pattern, laneOffsets }: { pattern: AccessPattern; laneOffsets: (number | null)[] }): JSX.Element {
  const offsets = laneOffsets.filter((offset) => offset !== null);
  const layoutOf = pattern.space === 'shared' ? bankLayout : sectorLayout;
  const { caption, height, moved, used, middleOf } = layoutOf(offsets, pattern.bytes);
  return (
    <>
      <svg viewBox={`0 0 ${WIDTH} ${height}`} width={WIDTH} role="img" aria-label={`A warp's lanes, and ${caption}`}>
        {laneOffsets.map((offset, lane) => (
          <g key={lane}>
            <rect
              class={offset === null ? 'moved' : 'lane'}
              x={lane * LANE_WIDTH}
              width={LANE_WIDTH - 1}
              height={ROW_HEIGHT}
            />
            {offset !== null && (
              <line x1={(lane + 0.45) * LANE_WIDTH} y1={ROW_HEIGHT} x2={middleOf(offset)} y2={MEMORY_TOP} />
            )}
          </g>
        ))}
        {moved.map((box, index) => (
          <rect key={index} class="moved" {...box} />
        ))}
        {used.map((box, index) => (
          <rect key={index} class="used" {...box} />
        ))}
      </svg>
      <span class="dim">Lanes, and {caption}</span>
    </>
  );
}

export function AccessPicture({ pattern }: { pattern: AccessPattern }): JSX.Element {
  const sentence = accessSentence(pattern);
  return (
    <figure class={`access-picture${isWasteful(pattern) ? ' is-wasteful' : ''}`}>
      <figcaption>
        <WithCode text={`${sentence[0].toUpperCase()}${sentence.slice(1)}.`} />
      </figcaption>
      {pattern.laneOffsets && <Picture pattern={pattern} laneOffsets={pattern.laneOffsets} />}
    </figure>
  );
}
