import type { Binding } from '../binding.ts';

/** The server reads a parameter as the type that its place needs, and refuses 1.5 for an integer. */
export const binding: Binding = { text: (printed) => printed, value: (marker) => marker };
