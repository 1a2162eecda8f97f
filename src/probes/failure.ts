/** The pod's failure. Its message becomes the verdict's detail, so it is never built from text that the pod sent. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly kind: 'refused' | 'timeout' | 'other' = 'other',
  ) {
    super(message);
  }
}

export const REFUSED = 'connection refused';
/** A reset is worded as a close: which of the two is seen depends on timing and on the version of Node.js. */
export const CLOSED_EARLY = 'the connection closed before a complete reply';
export const BODY_CUT_SHORT = "the reply's body was cut short";
