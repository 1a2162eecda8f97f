export const EXIT = {
  ok: 0,
  /** The command ran, and found a failing probe or something to fix. */
  unhealthy: 1,
  /** Wrong flags, or input that cannot be read. */
  usage: 2,
  /** The API server or the namespace cannot be reached. */
  unreachable: 3,
  /** A privilege is missing, or the command would not be safe. */
  refused: 4,
} as const;

/** Ends the command with a message and no stack trace. */
export class CliError extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}
