/** Colours for names. Dark text reads on all of them. */
import { computed } from '@preact/signals';
import { ask } from './profile.ts';
import { isDark } from './theme.ts';

/** Hues this far apart stay the most distinct, however many there are. */
const GOLDEN_ANGLE = 137.508;
const FIRST_HUE = 215;

const kernelOrder = computed(() => new Map(ask('summary').value?.kernels.map((name, index) => [name, index])));

function nthColour(index: number, saturation: number): string {
  const duller = isDark.value ? 12 : 0;
  const darker = isDark.value ? 7 : 0;
  return `hsl(${Math.round(FIRST_HUE + index * GOLDEN_ANGLE) % 360} ${saturation - duller}% ${66 - darker + (index % 3) * 5}%)`;
}

/** A kernel has the same colour in every view. */
export function colourOf(kernel: string, saturation = 66): string {
  return nthColour(kernelOrder.value.get(kernel) ?? 0, saturation);
}

/** Ranges whose names differ only in a number have the same colour. */
export function rangeColourOf(name: string): string {
  let hash = 0;
  for (const letter of name.slice(0, 200).replace(/\d+/g, '')) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
  return nthColour(hash, 34);
}
