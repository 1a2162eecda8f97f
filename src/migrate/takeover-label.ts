import { quote } from '../util/printable.js';

export const TAKEOVER_LABEL = 'nsprobe.io/takeover';
export const TAKEOVER_MODES = ['enabled', 'localhost', 'disabled'] as const;
export type TakeoverMode = (typeof TAKEOVER_MODES)[number];

export function isTakeoverMode(value: unknown): value is TakeoverMode {
  return TAKEOVER_MODES.some((mode) => mode === value);
}

export function wrongMode(value: unknown): string {
  return `must be enabled, localhost or disabled, not ${quote(String(value))}`;
}
