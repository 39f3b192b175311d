import { fileURLToPath } from 'node:url';

/** The path of a file that ships with hotwarp. This module and the bundled command both lie two folders down. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}
