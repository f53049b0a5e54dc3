/** In the order of their numbers. */
export const FORKS = ["main", "fsm", "vm", "init"] as const;

export type Fork = (typeof FORKS)[number];
