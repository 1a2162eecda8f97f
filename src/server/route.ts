export type Answer = [status: number, body: string | Buffer, contentType?: string];

export interface RouteRequest {
  readonly body: Buffer;
  /** When its head arrived, by `Clock.now`. */
  readonly began: number;
}

export interface Route {
  /** A route for GET answers HEAD too. */
  readonly method: 'GET' | 'POST';
  /** Default 0. */
  readonly maxBodyBytes?: number;
  /** Only what it does before it returns is charged to the client. */
  answer(request: RouteRequest): Answer | Promise<Answer>;
  /** Hears of a request whose body was too large, or did not arrive. */
  onRefused?(began: number): void;
}
