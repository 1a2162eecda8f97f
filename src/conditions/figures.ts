/** The figures in a timeout's cause that differ from one look to the next. */
const DRIFTING = /\d+ of \d+ (?=periods|threads)|\d+(?=% of the time| times a second)/g;

/** Whether two messages differ in nothing but such figures, as when another agent has looked again. */
export function haveSameCause(message: string, other: string): boolean {
  return message === other || message.replace(DRIFTING, '') === other.replace(DRIFTING, '');
}
