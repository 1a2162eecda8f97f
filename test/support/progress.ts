/** Prints a script's next step, after the seconds since it began. */
export function step(text: string): void {
  console.log(`[${process.uptime().toFixed(0).padStart(3)} s] ${text}`);
}
