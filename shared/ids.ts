/** A name that no other run, attempt or table has. Its start is the time, so names sort by age. */
export function uniqueId(): string {
  // V8 seeds this from the system for each process, and loading node:crypto would slow every start.
  const random = (): string =>
    Math.floor(Math.random() * 36 ** 5)
      .toString(36)
      .padStart(5, '0');
  return `${Date.now().toString(36)}${random()}${random()}`;
}

/** When an id was made, in milliseconds since 1970. NaN for a name that is no id. */
export function startOf(id: string): number {
  return /^[a-z0-9]{18,19}$/.test(id) ? Number.parseInt(id.slice(0, -10), 36) : Number.NaN;
}
