import { render } from "preact";
import { App } from "./app.tsx";
import { refreshNow, startRefreshing } from "./data.ts";
import { handleKey } from "./keys.ts";
import { applyTheme } from "./parts/theme.tsx";
import { takeToken } from "./token.ts";

takeToken();
// The address of a new run may be pasted into this tab, or opened in another.
addEventListener("hashchange", () => takeToken() && refreshNow());
addEventListener("storage", ({ key }) => key === "token" && !document.hidden && refreshNow());
addEventListener("keydown", handleKey);
applyTheme();
startRefreshing();
render(<App />, document.getElementById("app") as HTMLElement);
