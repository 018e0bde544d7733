// Debian's nginx with the module headers-more, on loopback.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { request } from "./http.ts";
import { freePort, run, startProgram, temporaryDirectory, tool } from "./programs.ts";

function commandFor(http: string) {
  const [dir, program] = [temporaryDirectory(), tool("nginx-with-modules")];
  const module = join(dirname(program), "../lib/nginx/modules/ngx_http_headers_more_filter_module.so");
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${dir};`);
  const config = `load_module ${module}; daemon off; master_process off; user root root; pid ${dir}/pid; events {}
    http { access_log off; root ${dir}/none; ${paths.join(" ")}\n${http}\n}`;
  writeFileSync(join(dir, "nginx.conf"), config);
  return [program, "-e", "stderr", "-c", join(dir, "nginx.conf")];
}

/** `http` gives the inside of the `http` block, for the address to listen on. */
export async function startNginx(http: (address: string) => string) {
  const port = await freePort();
  const get = (url: string, options?: object) => request({ http: port, https: port }, url, options);
  const address = `127.0.0.1:${port}`;
  const command = commandFor(`server { listen ${address} default_server; return 404; }\n${http(address)}`);
  const { code, stderr } = await run(command[0], [...command.slice(1), "-t"]);
  if (code !== 0) throw new Error(stderr);
  const nginx = await startProgram("nginx", command, () => get("unknown.test/"));
  return { port, get, stop: () => nginx.stop("SIGKILL") };
}
