// The programs that the local stack, the tests and the benchmark run: which versions will do, and where to get one.
import { installConformance, installGatewayCrds } from "./installers.mjs";

/**
 * @typedef {object} Program
 * @property {string} needs The versions that will do, as messages show them.
 * @property {string[]} [versionArguments] The arguments that make it print its version.
 * @property {RegExp} [suitable] What that output must match. Without this, any version will do.
 * @property {string[]} [conda] Pinned conda-forge packages.
 * @property {string[]} [debian] Debian packages, where conda-forge has none.
 * @property {string} [goPackage] The makers' own Go package, for a release that conda-forge lacks.
 * @property {typeof import("./installers.mjs").installGo} [goInstaller] What installs that package, if `go install` cannot.
 * @property {string} [file] The program's file, if it has another name.
 * @property {boolean} [cacheOnly] Ignore PATH, where other versions are common and slow to tell apart.
 */

/** The release that the chart pins. */
export const NEWEST_CADDY = "2.11.9";

const KUBERNETES = ["kubernetes-server=1.34.3"];
const CONTAINER_TOOLS = [
  ...["containerd", "runc", "containernetworking-plugins", "nftables", "iptables", "conntrack"],
  ...["buildah", "busybox-static", "libcap2-bin"],
];
const GATEWAY_API = "1.6.1";
const CONFORMANCE = {
  needs: GATEWAY_API,
  goPackage: `sigs.k8s.io/gateway-api/conformance@v${GATEWAY_API}`,
  goInstaller: installConformance,
  cacheOnly: true,
};
const PROMETHEUS = {
  needs: "2.40 or later",
  versionArguments: ["--version"],
  suitable: /version (2\.[4-9]\d|[3-9])\./,
  debian: ["prometheus"],
};
const PYTHON_TOOLS = ["moto=5.1.22", "flask", "flask-cors", "jsonpath-ng", "cfn-lint=1.47.1"];

/** @type {Record<string, Program>} */
export const PROGRAMS = {
  node: {
    needs: "24 or later",
    versionArguments: ["--version"],
    suitable: /^v(2[4-9]|[3-9]\d)\./,
    conda: ["nodejs=24"],
  },
  etcd: {
    needs: "3.4 or later",
    versionArguments: ["--version"],
    suitable: /Version: 3\.[4-9]/,
    conda: ["etcd=3.4.16"],
  },
  "kube-apiserver": {
    needs: "1.29 or later",
    versionArguments: ["--version"],
    suitable: /v1\.(29|[3-9]\d)\./,
    conda: KUBERNETES,
  },
  "kube-controller-manager": { needs: "1.34", conda: KUBERNETES, cacheOnly: true },
  "kube-scheduler": { needs: "1.34", conda: KUBERNETES, cacheOnly: true },
  "kube-proxy": { needs: "1.34", conda: KUBERNETES, cacheOnly: true },
  kubelet: { needs: "1.34", conda: KUBERNETES, cacheOnly: true },
  containerd: { needs: "1.6 or later", debian: CONTAINER_TOOLS, cacheOnly: true },
  kubectl: {
    needs: "1.29 or later",
    versionArguments: ["version", "--client"],
    // Rejects the Google Cloud SDK's kubectl dispatcher, which asks each cluster for its version first.
    suitable: /Client Version: v1\.(29|[3-9]\d)\.(?!.*dispatcher)/,
    conda: ["kubernetes-client=1.34.3"],
  },
  helm: {
    needs: "3.14 or later",
    versionArguments: ["version", "--short"],
    suitable: /^v(3\.(1[4-9]|[2-9]\d)|[4-9])\./,
    conda: ["kubernetes-helm=4.2.0"],
  },
  caddy: {
    needs: "2.11.2 or later",
    versionArguments: ["version"],
    // Earlier releases expand placeholders in a request's own text.
    suitable: /^v?2\.(11\.([2-9]|\d\d)|(1[2-9]|[2-9]\d)\.)/,
    conda: ["caddy=2.11.2"],
  },
  "newest-caddy": {
    needs: NEWEST_CADDY,
    file: "caddy",
    goPackage: `github.com/caddyserver/caddy/v2/cmd/caddy@v${NEWEST_CADDY}`,
    cacheOnly: true,
  },
  "oldest-caddy": { needs: "2.11.2", file: "caddy", conda: ["caddy=2.11.2"], cacheOnly: true },
  "unsafe-caddy": { needs: "2.11.1", file: "caddy", conda: ["caddy=2.11.1"], cacheOnly: true },
  go: {
    needs: "1.26 or later",
    versionArguments: ["version"],
    suitable: /go1\.(2[6-9]|[3-9]\d)/,
    conda: ["go-nocgo=1.26"],
  },
  "gateway-conformance": CONFORMANCE,
  "echo-basic": CONFORMANCE,
  // A folder, and no program.
  "gateway-api-crds": {
    needs: GATEWAY_API,
    goPackage: `sigs.k8s.io/gateway-api@v${GATEWAY_API}`,
    goInstaller: installGatewayCrds,
    cacheOnly: true,
  },
  moto_server: { needs: "5.1", conda: PYTHON_TOOLS, cacheOnly: true },
  "cfn-lint": { needs: "1.47", conda: PYTHON_TOOLS, cacheOnly: true },
  openssl: { needs: "3", versionArguments: ["version"], suitable: /^OpenSSL [3-9]/, conda: ["openssl=3"] },
  pebble: { needs: "the ACME test server", versionArguments: ["-h"], suitable: /-dnsserver/, debian: ["pebble"] },
  // With a font, since a machine without a desktop may have none.
  chromium: { needs: "Debian's", debian: ["chromium", "fonts-inter"], cacheOnly: true },
  "newest-pebble": {
    needs: "2.10",
    file: "pebble",
    goPackage: "github.com/letsencrypt/pebble/v2/cmd/pebble@v2.10.3",
    cacheOnly: true,
  },
  prometheus: PROMETHEUS,
  promtool: PROMETHEUS,
  ip: { needs: "iproute2", versionArguments: ["-V"], suitable: /iproute2/, debian: ["iproute2"] },
  traefik: { needs: "3.7", versionArguments: ["version"], suitable: /Version:\s+v?3\.7\./, conda: ["traefik=3.7.1"] },
  wrk: { needs: "4", conda: ["wrk=4.2.0"] },
  nginx: { needs: "1", versionArguments: ["-v"], suitable: /nginx\/1\./, debian: ["nginx"] },
  // A module fits only the nginx that it was built for, so the two are unpacked together.
  "nginx-with-modules": {
    needs: "Debian's, with headers-more",
    file: "nginx",
    debian: ["libnginx-mod-http-headers-more-filter", "nginx"],
    cacheOnly: true,
  },
};

export const STACK_PROGRAMS = ["node", "etcd", "kube-apiserver", "kubectl", "helm", "caddy"];
