// Which folder may import which. `npm test` checks this with `depcruise functions shared infra`.

/** The folders of shared/. A folder may import only those on later lines, so two on one line cannot use each other. */
const ORDER = [
  ["inspect"],
  ["federation"],
  ["installation"],
  ["translate", "caddy", "dns", "reconciler"],
  ["lambda", "fleet"],
  ["model", "protocol"],
  ["options", "shards"],
  ["kube"],
  ["runtime"],
];

const forbid = (name, from, to, comment) => ({ name, comment, severity: "error", from, to });
const inShared = (folders) => `^shared/(${folders.join("|")})/`;

const oneWay = ORDER.flatMap((line, index) =>
  line.map((folder) =>
    forbid(
      `${folder}-imports-only-lower-folders`,
      { path: inShared([folder]) },
      { path: "^shared/", pathNot: inShared([folder, ...ORDER.slice(index + 1).flat()]) },
    ),
  ),
);

module.exports = {
  forbidden: [
    ...oneWay,
    forbid("every-folder-is-in-the-order", { path: "^shared/[^/]+/", pathNot: inShared(ORDER.flat()) }, {}),
    forbid("shared-stands-alone", { path: "^shared/" }, { path: "^(functions|infra)/" }),
    forbid(
      "programs-stand-apart",
      { path: "^(functions/[^/]+|infra/forwarder|infra/sidecar)/" },
      { path: "^(functions|infra)/", pathNot: "^$1/" },
      "The functions, and what runs in a cluster, share code only through shared/.",
    ),
    forbid(
      "no-local-branch",
      { pathNot: "^infra/(local/|cli/commands/local[.]ts$)" },
      { path: "^infra/local/" },
      "The product does not know of the local stack, apart from the command that starts it.",
    ),
    forbid("nothing-imports-tests", {}, { path: "^test/" }),
    forbid(
      "no-cycles",
      {},
      { circular: true, viaOnly: { dependencyTypesNot: ["type-only"] } },
      "Within one folder, two files may name each other's types. Between folders, the order above forbids that too.",
    ),
  ],
  options: {
    // Without this, `import type` is removed before the rules see it.
    tsPreCompilationDeps: true,
    doNotFollow: { path: "node_modules" },
    includeOnly: "^(functions|shared|infra|test)/",
  },
};
