import { globSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { temporaryDirectory, tool } from "../support/programs.ts";

/** Debian's Chromium, as it is unpacked in the cache: with the libraries that the machine lacks, and its own font. */
export function launchChromium() {
  const usr = join(tool("chromium"), "..", "..");
  const libraries = globSync(["lib/*-linux-gnu", "lib/*-linux-gnu/pulseaudio", "../lib/*-linux-gnu"], { cwd: usr });
  const home = temporaryDirectory();
  const fonts = join(home, "fonts.conf");
  const folders = [join(usr, "share/fonts"), "/usr/share/fonts"].map((folder) => `<dir>${folder}</dir>`);
  writeFileSync(fonts, `<fontconfig>${folders.join("")}<cachedir>${home}</cachedir></fontconfig>`);
  return chromium.launch({
    executablePath: join(usr, "lib/chromium/chromium"),
    args: ["--disable-gpu", "--disable-quic"],
    env: { HOME: home, FONTCONFIG_FILE: fonts, LD_LIBRARY_PATH: libraries.map((it) => join(usr, it)).join(":") },
  });
}

/** The window grows to hold the whole page, so that the sidebar reaches its end. */
export async function screenshot(page, path: string) {
  const height = await page.evaluate(() => document.documentElement.scrollHeight);
  await page.setViewportSize({ ...page.viewportSize(), height });
  await page.screenshot({ path });
}
