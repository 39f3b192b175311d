/** An error that the user can act on. Its message says what went wrong, where, and what to do next. */
export class HotwarpError extends Error {
  override readonly name: string = 'HotwarpError';
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
