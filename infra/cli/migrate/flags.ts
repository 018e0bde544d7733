export type Flags = Map<string, string>;

/** As Go reads a boolean. */
export const isOn = (value: string | undefined): boolean => /^(1|t|true)$/i.test(value?.trim() ?? "");

export const isOff = (value: string): boolean => /^(0|f|false)$/i.test(value);

/** `--name=value`, `--name value` and a bare `--name`, with one dash or two. */
export function parseFlags(line: string[]): Flags {
  const flags = new Map<string, string>();
  for (const [index, word] of line.entries()) {
    const [, name, value] = word.trim().match(/^--?([^=\s]+)(?:[=\s](.*))?$/s) ?? [];
    const next = line[index + 1];
    if (name) flags.set(name, value ?? (next === undefined || next.startsWith("-") ? "true" : next));
  }
  return flags;
}
