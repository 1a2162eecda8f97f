/** Prints whether each claim holds, and throws if any does not. */
export function checkClaims(claims: Record<string, boolean>): void {
  for (const [claim, holds] of Object.entries(claims)) console.log(`${holds ? 'ok    ' : 'FAILED'}  ${claim}`);
  const failed = Object.values(claims).filter((holds) => !holds).length;
  if (failed > 0) throw new Error(`${failed} of ${Object.keys(claims).length} claims failed`);
}
