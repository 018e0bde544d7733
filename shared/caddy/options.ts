export const serverOptions = {};
