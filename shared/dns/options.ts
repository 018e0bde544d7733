export const dnsOptions = {};
