/** Opens once every server of a costly pod listens. */
export const STARTED_PORT = 7000;

/** The servers of a costly pod listen on consecutive ports, in the order in which they are named. */
export const serverPort = (index: number) => 8000 + index;
