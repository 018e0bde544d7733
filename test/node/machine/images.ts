// No registry can be reached. So base images are put together from local programs, and our Dockerfile is built on them.
import { cpSync, globSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { chmod } from "node:fs/promises";
import { basename, join } from "node:path";
import { NEWEST_CADDY } from "../../../infra/tooling/catalog.mjs";
import { tool } from "../../support/programs.ts";
import { inNode, succeed, TOOLS, WORK, writeNodeFile } from "./inside.ts";

export const PAUSE_IMAGE = "localhost/pause:1";
export const NODE_IMAGE = "localhost/node:24";
export const REPOSITORY = "localhost/forecaddie";

const BUSYBOX = "localhost/busybox:1";
const policy = writeNodeFile("policy.json", { default: [{ type: "insecureAcceptAnything" }] });

export async function buildBaseImages(): Promise<void> {
  await buildBase(BUSYBOX, "FROM scratch", async (root) => {
    cpSync(join(TOOLS, "bin/busybox"), join(root, "bin/busybox"));
    for (const name of ["sh", "sleep", "rm", "date", "grep"]) symlinkSync("busybox", join(root, "bin", name));
  });
  await buildBase(
    PAUSE_IMAGE,
    `FROM ${BUSYBOX}\nUSER 65535\nENTRYPOINT ["sh", "-c", "trap exit TERM; sleep inf & wait"]`,
  );
  await buildBase(NODE_IMAGE, `FROM ${BUSYBOX}\nENV LD_LIBRARY_PATH=/usr/local/lib`, (root) =>
    addProgram(root, "node"),
  );
  await importImages(PAUSE_IMAGE, NODE_IMAGE);
  await buildCaddy("newest-caddy", NEWEST_CADDY);
  await buildCaddy("oldest-caddy", "2.11.2");
}

/** Builds the Dockerfile of the built package in `root`, from the files that an installed copy has. */
export async function buildProduct(root: string, tag: string): Promise<void> {
  const context = await newContext();
  for (const file of globSync(["Dockerfile", ".dockerignore", "package.json", "dist/*.mjs"], { cwd: root })) {
    cpSync(join(root, file), join(context, file));
  }
  await build(`${REPOSITORY}:${tag}`, context, `--build-arg=NODE_IMAGE=${NODE_IMAGE}`);
  await importImages(`${REPOSITORY}:${tag}`);
}

/** Gives each of `names` an image that runs a local program. */
export async function buildProgram(program: string, names: string[]): Promise<void> {
  const image = `localhost/${program}:1`;
  await buildBase(image, `FROM scratch\nUSER 65532\nENTRYPOINT ["/usr/bin/${program}"]`, (root) =>
    addProgram(root, program),
  );
  await importImages(image);
  await nameImage(image, names);
}

export async function nameImage(image: string, names: string[]): Promise<void> {
  await succeed(inNode(["ctr", "--namespace=k8s.io", "images", "tag", image, ...names]));
}

/** As in the official image, the binary has a file capability, so it fails to start if that is dropped. */
async function buildCaddy(program: string, version: string): Promise<void> {
  const image = `docker.io/library/caddy:${version}-alpine`;
  await buildBase(image, `FROM ${BUSYBOX}`, async (root) => {
    await addProgram(root, program);
    await succeed(["chown", `${process.env.NODE_OWNER}:${process.env.NODE_OWNER}`, join(root, "usr/bin/caddy")]);
    await succeed(inNode(["setcap", "cap_net_bind_service=+ep", join(root, "usr/bin/caddy")]));
  });
  await importImages(image);
}

/** Copies a program with the libraries that it needs, and with the loader, which conda-forge's Caddy needs unlisted. */
async function addProgram(root: string, name: string): Promise<void> {
  const program = tool(name);
  const copy = (from: string, to: string) => cpSync(realpathSync(from), join(root, to));
  const librariesOf = async (path: string) => (await succeed(["ldd", path]).catch(() => "")).match(/\/\S+/g) ?? [];
  copy(program, join("usr/bin", basename(program)));
  for (const library of await librariesOf(program)) copy(library, join("usr/local/lib", basename(library)));
  const loader = (await librariesOf("/bin/sh")).find((path) => basename(path).startsWith("ld-"));
  copy(loader, loader);
}

async function buildBase(image: string, dockerfile: string, fill = async (_root: string) => {}): Promise<void> {
  const context = await newContext();
  mkdirSync(join(context, "root/tmp"), { recursive: true });
  await fill(join(context, "root"));
  writeFileSync(join(context, "Dockerfile"), `${dockerfile}\nCOPY root /\n`);
  await build(image, context);
}

async function newContext(): Promise<string> {
  const context = mkdtempSync(join(WORK, "context-"));
  await chmod(context, 0o755);
  return context;
}

function build(image: string, context: string, ...flags: string[]) {
  return buildah("build", "--isolation=chroot", "--pull-never", `--tag=${image}`, ...flags, context);
}

async function importImages(...images: string[]): Promise<void> {
  for (const image of images) {
    const archive = join(WORK, `${image.replace(/\W/g, "-")}.tar`);
    await buildah("push", image, `docker-archive:${archive}:${image}`);
    await succeed(inNode(["ctr", "--namespace=k8s.io", "images", "import", archive]));
  }
}

function buildah(command: string, ...args: string[]) {
  return succeed(inNode(["buildah", "--storage-driver=overlay", command, `--signature-policy=${policy}`, ...args]));
}
