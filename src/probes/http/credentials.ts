import { Misconfigured } from '../../net/failure.js';
import { fullPath } from '../../util/secrets-folder.js';
import { checkHeadersFromFiles, secretIn, type Secrets } from '../secrets.js';
import type { HttpHandler } from '../types.js';

/** A probe's headers whose values come from files, with one byte a character. */
export function secretHeadersOf(handler: HttpHandler, secrets: Secrets): [string, string][] {
  checkHeadersFromFiles(handler, secrets);
  const { headers, basicAuth } = handler;
  const fromFiles = headers.flatMap(({ name, valueFile }): [string, string][] =>
    valueFile === undefined ? [] : [[name, headerValueIn(secrets, valueFile)]],
  );
  if (!basicAuth) return fromFiles;
  const pair = Buffer.concat([Buffer.from(`${basicAuth.username}:`), secretIn(secrets, basicAuth.passwordFile)]);
  return [...fromFiles, ['Authorization', `Basic ${pair.toString('base64')}`]];
}

function headerValueIn(secrets: Secrets, path: string): string {
  const value = secretIn(secrets, path).toString('latin1');
  if (/^[\t\x20-\x7e\x80-\xff]+$/.test(value)) return value;
  throw new Misconfigured(`${fullPath(path)} must hold a header's value: one line, with no control character`);
}
