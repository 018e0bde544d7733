/** What happens to a request on its way to the backend. Routes with equal behaviours share their handlers. */
export type Behaviour = Record<string, never>;

export const PLAIN: Behaviour = {};
