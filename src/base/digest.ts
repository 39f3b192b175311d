import { createHash } from 'node:crypto';

/** The first hexadecimal digits of a SHA-256. */
export function digestOf(content: string | Uint8Array, digits = 24): string {
  return createHash('sha256').update(content).digest('hex').slice(0, digits);
}
