export const routingOptions = {};
