// The fields that name a container's files.
import { isIP } from 'node:net';
import { posix } from 'node:path';
import type { HttpHandler, Tls } from '../probes/types.js';
import { SECRETS_FOLDER } from '../util/secrets-folder.js';
import type { Field } from './field.js';

export const TLS_FIELDS = ['certFile', 'keyFile', 'serverName'] as const;

/** What the launcher takes. A Secret's keys need no other character. */
const PATH = /^[\w.@+=,:/-]{1,255}$/;

/** Gives the path relative to the folder. No message quotes it, in case it is the secret itself. */
export function readSecretPath(field: Field): string | undefined {
  const text = field.text()?.trim();
  if (!text) return undefined;
  if (!PATH.test(text)) field.fail('must be a path of at most 255 letters, digits and the signs . _ - / @ + = , :');
  const absolute = posix.resolve(SECRETS_FOLDER, text);
  if (text.split('/').includes('..') || !absolute.startsWith(`${SECRETS_FOLDER}/`)) {
    field.fail(`must be a file beneath ${SECRETS_FOLDER}/, the one folder that nsprobe reads: mount it there`);
  }
  return absolute.slice(SECRETS_FOLDER.length + 1);
}

/** `tls: {}` gives an empty object, and no `tls` or a null gives undefined. */
export function readTls(field: Field): Tls | undefined {
  const tls = field.mapping(TLS_FIELDS);
  if (!field.isMapping) return undefined;
  const [certFile, keyFile] = [readSecretPath(tls.certFile), readSecretPath(tls.keyFile)];
  if (certFile && !keyFile) tls.keyFile.fail('is required with certFile, and may be the same file');
  if (keyFile && !certFile) tls.certFile.fail('is required with keyFile, and may be the same file');
  const serverName = tls.serverName.text()?.trim();
  if (serverName && (!/^[\w.-]{1,253}$/.test(serverName) || isIP(serverName))) {
    tls.serverName.fail('must be a DNS name such as db.example, with no port');
  }
  return { ...(certFile && keyFile && { client: { certFile, keyFile } }), ...(serverName && { serverName }) };
}

export function readBasicAuth(field: Field): HttpHandler['basicAuth'] {
  const hints = new Map([['password', 'anyone who can read the pod would see it: use passwordFile']]);
  const auth = field.mapping(['username', 'passwordFile'], { hints });
  if (field.isEmpty) return undefined;
  const username = auth.username.text() ?? auth.username.fail('is required');
  if (/[:\p{Cc}]/u.test(username)) auth.username.fail('may hold no colon and no control character');
  return { username, passwordFile: readSecretPath(auth.passwordFile) ?? auth.passwordFile.fail('is required') };
}
