const listenersOf = new WeakMap<AbortSignal, (() => void)[]>();

/**
 * For a signal that outlives thousands of listeners, where `addEventListener` costs several times as much, and leaves
 * garbage that only a full collection frees. Gives a function that takes the listener off.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const listeners = listenersOf.get(signal) ?? follow(signal);
  listeners.push(listener);
  return () => {
    const index = listeners.indexOf(listener);
    if (index >= 0) listeners.splice(index, 1);
  };
}

function follow(signal: AbortSignal): (() => void)[] {
  const listeners: (() => void)[] = [];
  listenersOf.set(signal, listeners);
  signal.addEventListener('abort', () => {
    for (const listener of listeners.splice(0)) listener();
  });
  return listeners;
}
