/** Fits text to a terminal's columns, of which a character takes none, one or two. */

const NO_COLUMNS = /[\p{Mn}\p{Me}\p{Cf}]/u;
/** East Asian scripts, their punctuation and full-width forms, and emoji. */
const TWO_COLUMNS =
  /[\u1100-\u115f\u2e80-\ua4cf\ua960-\ua97f\uac00-\ud7a3\uf900-\ufaff\ufe10-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{1b000}-\u{1b2ff}\u{20000}-\u{3ffff}\p{Emoji_Presentation}]/u;

function columnsOf(character: string): number {
  // This selector turns the character before it into an emoji.
  if (character === '\ufe0f') return 1;
  if (NO_COLUMNS.test(character)) return 0;
  return TWO_COLUMNS.test(character) ? 2 : 1;
}

export function clipColumns(text: string, width: number): string {
  let columns = 0;
  let kept = '';
  for (const character of text) {
    columns += columnsOf(character);
    if (columns > width) return `${kept}…`;
    if (columns < width) kept += character;
  }
  return text;
}
