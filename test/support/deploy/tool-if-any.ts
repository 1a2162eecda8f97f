import { tool, type ToolName } from '../cluster/tools/index.js';
import { skipLoudly } from '../skip.js';

/** The program's path, or '' after saying why its tests are skipped. */
export function toolIfAny(name: ToolName): Promise<string> {
  return tool(name).catch((error: unknown) => {
    skipLoudly(`the tests that need ${name}`, String(error));
    return '';
  });
}
