// Bundles the functions and programs into dist/. Plain JavaScript, because npm and `serverless` run it on Node 20.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const STAMPS = join(ROOT, "dist", ".stamps.json");

const PROGRAMS = {
  forwarder: "infra/forwarder/main.ts",
  sidecar: "infra/sidecar/main.ts",
  "sidecar-worker": "infra/sidecar/worker/main.ts",
  "sidecar-hasher": "infra/sidecar/passwords/hasher.ts",
  "sidecar-limiter": "infra/sidecar/limits/thread.ts",
  "sidecar-issuer": "infra/sidecar/issuer/thread.ts",
  cli: "infra/cli/main.ts",
  index: "shared/index.ts",
  "lambda-runtime": "infra/local/cloud/runtime.ts",
  cloud: "infra/local/cloud/main.ts",
  "serverless-hooks": "infra/aws/hooks.ts",
};

/** The dashboard's page, which runs in a browser. */
const PAGE_FOLDER = "infra/cli/dashboard/page";
const PAGE = {
  "page.js": "main.tsx",
  "page.css": "styles/page.css",
  "index.html": "index.html",
  "icon.svg": "icon.svg",
};

/** Bundled CommonJS dependencies call `require` for Node's own modules, and an ES module has no `require`. */
const BANNER =
  'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url);';

/**
 * Leaves out the Kubernetes client's generated API classes, which are over half its size. KubeConfig imports them, but
 * we never create one.
 * @type {import("esbuild").Plugin}
 */
const WITHOUT_GENERATED_CLIENTS = {
  name: "without-generated-clients",
  setup(build) {
    build.onResolve({ filter: /^(undici|\.\/gen\/index\.js|\.\/middleware\.js)$/ }, ({ path, importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path, namespace: "empty" } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "empty" }, () => ({ contents: "module.exports = {}" }));
  },
};

/**
 * Importing one of Node's own modules runs all its getters, which load what we never use: `node:http` loads a WebSocket
 * client, for example. Getting the modules as `require` does saves about 4 MB in each process, and time at its start.
 * @type {import("esbuild").Plugin}
 */
const LAZY_BUILTINS = {
  name: "lazy-builtins",
  setup(build) {
    build.onResolve({ filter: /^node:|^http$/ }, ({ path }) => ({ path, namespace: "builtin" }));
    build.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule("${path}")`,
    }));
  },
};
/** These run on the user's own Node, which may lack `process.getBuiltinModule`. */
const ON_ANY_NODE = [PROGRAMS.index, PROGRAMS["serverless-hooks"]];

/** @type {(entry: string) => import("esbuild").BuildOptions} */
const forNode = (entry) => ({
  platform: "node",
  target: "node24",
  mainFields: ["module", "main"],
  banner: { js: BANNER },
  plugins: [WITHOUT_GENERATED_CLIENTS, ...(ON_ANY_NODE.includes(entry) ? [] : [LAZY_BUILTINS])],
});

/** @type {import("esbuild").BuildOptions} */
const FOR_BROWSERS = { platform: "browser", target: "es2023", loader: { ".html": "copy", ".svg": "copy" } };

/** @typedef {Record<string, string>} Stamp The size and time of each file that a bundle depends on, itself included. */

/**
 * Bundles one entry file. Names are not minified and lines are short, so a stack trace is readable with no source map.
 * @param {string} entry
 * @param {string} outfile
 * @returns {Promise<string[]>} The files that went into it.
 */
async function bundle(entry, outfile) {
  // Imported late, because bootstrap.mjs loads this file before `npm ci`, and an installed package has no esbuild.
  const { build: esbuild } = await import("esbuild");
  const { outputFiles, metafile } = await esbuild({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outfile,
    bundle: true,
    format: "esm",
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    ...(entry.startsWith(PAGE_FOLDER) ? FOR_BROWSERS : forNode(entry)),
    metafile: true,
    write: false,
    logLevel: "silent",
  });
  for (const { path, contents } of outputFiles) replaceFile(path, contents);
  return Object.keys(metafile.inputs);
}

/**
 * Brings dist/ up to date.
 * @param {string} [only] One bundle, such as `dist/cli.mjs`. By default, all.
 * @returns {Promise<string[]>} The bundles that had to be made.
 */
export async function build(only) {
  // An installed package has its bundles, and no sources.
  if (!existsSync(join(ROOT, "shared"))) return [];
  /** @type {Record<string, Stamp>} */
  const stamps = existsSync(STAMPS) ? JSON.parse(readFileSync(STAMPS, "utf8")) : {};
  const stale = targets().filter(([outfile]) => (!only || outfile === only) && !isCurrent(stamps[outfile]));
  const rebuild = async (/** @type {[string, string]} */ [outfile, entry]) => {
    const inputs = (await bundle(entry, outfile)).filter((path) => !path.includes("node_modules/"));
    const files = [...inputs, outfile, "package-lock.json", "infra/tooling/build.mjs"];
    stamps[outfile] = Object.fromEntries(files.map((path) => [path, fingerprint(path)]));
  };
  const failures = (await Promise.allSettled(stale.map(rebuild))).filter((result) => result.status === "rejected");
  if (stale.length > 0) replaceFile(STAMPS, JSON.stringify(stamps));
  if (failures.length > 0) throw new Error(failures.map(({ reason }) => reason.message).join("\n"));
  return stale.map(([outfile]) => outfile);
}

/** @returns {[outfile: string, entry: string][]} */
function targets() {
  const handlers = readdirSync(join(ROOT, "functions"))
    .map((name) => [`functions/${name}`, `functions/${name}/handler.ts`])
    .filter(([, entry = ""]) => existsSync(join(ROOT, entry)));
  const programs = [...handlers, ...Object.entries(PROGRAMS)].map(([name, entry]) => [`${name}.mjs`, entry]);
  const page = Object.entries(PAGE).map(([name, entry]) => [`dashboard/${name}`, `${PAGE_FOLDER}/${entry}`]);
  return [...programs, ...page].map(([name, entry = ""]) => [`dist/${name}`, entry]);
}

/** @type {(stamp: Stamp | undefined) => boolean} */
function isCurrent(stamp) {
  return stamp !== undefined && Object.entries(stamp).every(([path, seen]) => fingerprint(path) === seen);
}

/** @type {(path: string) => string} */
function fingerprint(path) {
  const stats = statSync(join(ROOT, path), { throwIfNoEntry: false });
  return stats ? `${stats.size} ${stats.mtimeMs}` : "absent";
}

/**
 * Replaces a file atomically, because a running local stack may load a bundle at any moment.
 * @param {string} path
 * @param {string | Uint8Array} contents
 * @returns {void}
 */
function replaceFile(path, contents) {
  mkdirSync(dirname(path), { recursive: true });
  const temporary = `${path}.${process.pid}`;
  writeFileSync(temporary, contents, { mode: path.endsWith("cli.mjs") ? 0o755 : 0o644 });
  renameSync(temporary, path);
}

// There is no top-level await here: Serverless loads its plugins with `require`, which refuses such a module.
if (process.argv[1]?.endsWith("build.mjs")) {
  build().then(
    (built) => built.length > 0 && console.error(`Built ${built.join(", ")}`),
    (error) => {
      console.error(error.message);
      process.exitCode = 1;
    },
  );
}
