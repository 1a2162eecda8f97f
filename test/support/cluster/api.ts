import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { TestNode } from './node/node.js';

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

const PATCH_TYPES = {
  strategic: 'application/strategic-merge-patch+json',
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
};

/** Raw JSON to and from the API server, so times are strings. Any status from 400 up throws an ApiError. */
export class Api {
  readonly #node: TestNode;
  readonly #token: string;

  /** Acts as an administrator unless given another's token. */
  constructor(node: TestNode, token = readFileSync(join(node.state, 'admin.token'), 'utf8')) {
    this.#node = node;
    this.#token = token;
  }

  get<T>(path: string): Promise<T> {
    return this.#json('GET', path);
  }

  /** Like `get`, but undefined if there is no such object. */
  find<T>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch(unlessStatus(404));
  }

  async list<T>(path: string): Promise<T[]> {
    return (await this.get<{ items: T[] }>(path)).items;
  }

  post<T>(path: string, body: object): Promise<T> {
    return this.#json('POST', path, body);
  }

  put<T>(path: string, body: object): Promise<T> {
    return this.#json('PUT', path, body);
  }

  patch<T>(path: string, body: object, type: keyof typeof PATCH_TYPES = 'strategic'): Promise<T> {
    return this.#json('PATCH', path, body, PATCH_TYPES[type]);
  }

  /** Does not wait for the object to go, and does not mind if it already has. */
  async delete(path: string): Promise<void> {
    await this.text('DELETE', path).catch(unlessStatus(404));
  }

  /** Calls back with each object in a collection, then with each change, until the returned function is called. */
  async watch(path: string, seen: (object: never, type: string) => void, onEnd?: () => void): Promise<() => void> {
    // Without a version, the watch waits for progress reports that Debian's etcd is too old to send, and fails.
    const url = `${this.#node.apiUrl}${path}${path.includes('?') ? '&' : '?'}watch=true&resourceVersion=0&timeoutSeconds=86400`;
    const body = await this.#node.stream(url, { authorization: `Bearer ${this.#token}` });
    body.once('close', () => onEnd?.());
    createInterface(body)
      .on('error', () => undefined)
      .on('line', (line) => {
        const { object, type } = JSON.parse(line) as { object: never; type: string };
        seen(object, type);
      });
    return () => body.destroy();
  }

  async text(method: string, path: string, body?: object, contentType = 'application/json'): Promise<string> {
    const response = await this.#node.http(`${this.#node.apiUrl}${path}`, {
      method,
      headers: { authorization: `Bearer ${this.#token}`, 'content-type': contentType },
      body: body && JSON.stringify(body),
    });
    if (response.status >= 400) throw new ApiError(response.status, `${method} ${path}: ${response.body}`);
    return response.body;
  }

  async #json<T>(method: string, path: string, body?: object, contentType?: string): Promise<T> {
    return JSON.parse(await this.text(method, path, body, contentType)) as T;
  }
}

/** For `.catch()`: swallows one status and rethrows everything else. */
export function unlessStatus(status: number): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && error.status === status) return undefined;
    throw error;
  };
}
