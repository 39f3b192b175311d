/** Escaping a name anew for each of its events would be most of an export's work. */

/** When the remembered texts are longer than this together, all are forgotten. */
const MOST_CHARACTERS = 2 ** 24;
const CHARACTERS_FOR_AN_ENTRY = 100;

/** The same function, which works out its result for a text only once. */
export function remembering(convert: (text: string) => string): (text: string) => string {
  const results = new Map<string, string>();
  let characters = 0;
  return (text) => {
    const known = results.get(text);
    if (known !== undefined) return known;
    if (characters > MOST_CHARACTERS) {
      results.clear();
      characters = 0;
    }
    const result = convert(text);
    results.set(text, result);
    characters += text.length + CHARACTERS_FOR_AN_ENTRY;
    return result;
  };
}
