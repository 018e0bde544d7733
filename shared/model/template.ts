/** A user's text. What it refers to is kept in separate parts, so that the text itself is never interpreted. */
export type Template = TemplatePart[];

export type TemplatePart = string | { variable: Variable } | Capture | Group | RequestField;

/** What a group of the route's expression matched. It is empty if there is no such group. */
export type Capture = { capture: number };

/** What a group matched, in the pattern of the rule that has the template. */
export type Group = { group: number };

/** `auth` is a header of the authentication service's answer. */
export type RequestField = { from: "header" | "cookie" | "query" | "auth"; name: string };

/** A fact about the request, or about the route that it took. */
export type Variable =
  | "scheme"
  | "host"
  | "hostHeader"
  | "publicPort"
  | "portSuffix"
  | "method"
  | "requestUri"
  | "escapedRequestUri"
  | "path"
  | "query"
  | "prefixedQuery"
  | "clientAddress"
  | "requestId"
  /** Seconds since 1970, with three decimals. */
  | "time"
  | "namespace"
  | "objectName"
  | "service"
  | "servicePort";

export function isVariable(part: TemplatePart, ...variables: Variable[]): boolean {
  return typeof part === "object" && "variable" in part && variables.includes(part.variable);
}

export function isCapture(part: TemplatePart | undefined): part is Capture {
  return typeof part === "object" && "capture" in part;
}

/** Whether the template is a path like `/$1`. */
export function startsWithCapture([first, second]: Template): boolean {
  return first === "/" && isCapture(second);
}

/** The request fields that the templates in `value` refer to. It looks at every depth, so that no filter is missed. */
export function requestFieldsIn(value: unknown): RequestField[] {
  if (typeof value !== "object" || value === null) return [];
  return "from" in value && "name" in value ? [value as RequestField] : Object.values(value).flatMap(requestFieldsIn);
}

/** Whether any template in `value`, at any depth, has this variable. */
export function usesVariable(value: unknown, variable: Variable): boolean {
  if (typeof value !== "object" || value === null) return false;
  return "variable" in value
    ? value.variable === variable
    : Object.values(value).some((it) => usesVariable(it, variable));
}

export function describeTemplate(template: Template): string {
  const describe = (part: TemplatePart): string => {
    if (typeof part === "string") return part;
    if ("capture" in part) return `$${part.capture}`;
    if ("group" in part) return `$${part.group}`;
    return "variable" in part ? `<${part.variable}>` : `<${part.from} ${part.name}>`;
  };
  return template.map(describe).join("");
}
