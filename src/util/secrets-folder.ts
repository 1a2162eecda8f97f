/** The one folder of a container that nsprobe can read. */
export const SECRETS_FOLDER = '/run/nsprobe';

export function fullPath(path: string): string {
  return `${SECRETS_FOLDER}/${path}`;
}
