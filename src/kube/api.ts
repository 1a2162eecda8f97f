export interface RequestLimits {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** What the writers of conditions and Events need of the API server. */
export interface RequestClient {
  /** A PATCH is a strategic merge patch. Any status outside 200-299 is an ApiError. */
  request<T>(method: 'GET' | 'POST' | 'PATCH', path: string, body?: unknown, limits?: RequestLimits): Promise<T>;
}

/** What the watch needs of the API server. */
export interface StreamClient extends RequestClient {
  /**
   * Passes on a GET's body as it comes, until it ends. Rejects if `receive` throws or `signal` aborts. `onOpen` hears
   * that the server has accepted the request, which a quiet watch shows in no other way.
   */
  stream(path: string, receive: (chunk: Buffer) => void, signal: AbortSignal, onOpen?: () => void): Promise<void>;
}
