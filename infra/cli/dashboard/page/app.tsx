import type { FunctionComponent, VNode } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import type { FleetAnswer } from "../api.ts";
import { useAddress } from "./address.ts";
import { type Reading, useView } from "./data.ts";
import { FleetContext } from "./fleet.ts";
import { Command } from "./parts/command.tsx";
import { Freshness } from "./parts/freshness.tsx";
import { Icon, type IconName } from "./parts/icon.tsx";
import { Empty, Failed, Loading } from "./parts/states.tsx";
import { ThemeSwitch } from "./parts/theme.tsx";
import { Certificates } from "./views/certificates.tsx";
import { Dns } from "./views/dns.tsx";
import { Doctor } from "./views/doctor.tsx";
import { Explain } from "./views/explain.tsx";
import { Fleet } from "./views/fleet.tsx";
import { History } from "./views/history.tsx";
import { Route } from "./views/route.tsx";
import { Routes } from "./views/routes.tsx";

interface Page {
  path: string;
  title: string;
  /** A page without one is not in the menu. */
  icon?: IconName;
  View: FunctionComponent;
}

const PAGES: Page[] = [
  { path: "/", title: "Fleet", icon: "fleet", View: Fleet },
  { path: "/routes", title: "Routes", icon: "routes", View: Routes },
  { path: "/routes/one", title: "Route", View: Route },
  { path: "/explain", title: "Explain", icon: "search", View: Explain },
  { path: "/certificates", title: "Certificates", icon: "lock", View: Certificates },
  { path: "/dns", title: "DNS", icon: "globe", View: Dns },
  { path: "/history", title: "History", icon: "clock", View: History },
  { path: "/doctor", title: "Doctor", icon: "pulse", View: Doctor },
];

const NOT_FOUND: Page = {
  path: "",
  title: "Not found",
  View: () => (
    <Empty title="There is no such page">
      <a href="/">Go to the fleet</a>
    </Empty>
  ),
};

export function App(): VNode {
  useAddress();
  const fleet = useView("fleet");
  const page = PAGES.find(({ path }) => path === location.pathname.replace(/(.)\/$/, "$1")) ?? NOT_FOUND;
  const heading = useRef<HTMLHeadingElement>(null);
  const previous = useRef(page);
  useEffect(() => {
    document.title = `${page.title} · Forecaddie`;
    document.querySelector("nav [aria-current]")?.parentElement?.scrollTo(currentTabOffset(), 0);
    if (previous.current === page) return;
    previous.current = page;
    // As after a page load, the keyboard and a screen reader start again at the top.
    scrollTo(0, 0);
    if (!document.activeElement?.closest("main")) heading.current?.focus();
  }, [page]);
  return (
    <>
      <button type="button" class="skip" onClick={() => heading.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar page={page} fleet={fleet.data} />
      <main>
        <header class="top">
          <h1 tabIndex={-1} ref={heading}>
            {page.title}
          </h1>
          <Freshness />
          <ThemeSwitch />
        </header>
        <Content key={page.path} page={page} fleet={fleet} />
      </main>
    </>
  );
}

/** On a phone the menu is one row that scrolls, and this keeps the present page's tab in sight. */
function currentTabOffset(): number {
  return (document.querySelector<HTMLElement>("nav [aria-current]")?.offsetLeft ?? 0) - innerWidth / 3;
}

function Sidebar({ page, fleet }: { page: Page; fleet?: FleetAnswer }): VNode {
  const isCurrent = (path: string): boolean => page.path === path || page.path.startsWith(`${path}/`);
  return (
    <aside>
      <div class="brand">
        <img src="/icon.svg" alt="" width="30" height="30" />
        <strong>Forecaddie</strong>
        <small>{fleet && (fleet.stack ?? "kubeconfig only")}</small>
      </div>
      <nav aria-label="Views">
        {PAGES.map(
          ({ path, title, icon }) =>
            icon && (
              <a key={path} href={path} aria-current={isCurrent(path) ? "page" : undefined}>
                <Icon name={icon} />
                {title}
              </a>
            ),
        )}
      </nav>
      <p class="muted">This page only reads. For an action, it shows the command.</p>
    </aside>
  );
}

function Content({ page, fleet }: { page: Page; fleet: Reading<FleetAnswer> }): VNode {
  const [crash] = useErrorBoundary();
  if (crash) {
    const remedy = "Use the same release of `forecaddie` as the stack runs, and reload the page.";
    return <Failed title="This view cannot be drawn" reading={{ failure: { error: String(crash), remedy } }} />;
  }
  if (fleet.failure?.status === 401) {
    return (
      <Empty icon="lock" title="This browser needs the token">
        <p>
          Open the address that <code>forecaddie dashboard</code> printed. Each run has a new token.
        </p>
      </Empty>
    );
  }
  const failed = <Failed title="The fleet cannot be read" reading={fleet} />;
  // The doctor's chain says which link to AWS is broken, so it is of most use just when the fleet cannot be read.
  if (!fleet.data && fleet.failure && page.View === Doctor) return <Doctor />;
  if (!fleet.data) return fleet.failure ? failed : <Loading />;
  return (
    <FleetContext.Provider value={fleet.data}>
      {failed}
      {fleet.data.clusters.length > 0 ? (
        <page.View />
      ) : (
        <Empty icon="fleet" title="The fleet has no cluster">
          <Command args="cluster add NAME" />
        </Empty>
      )}
    </FleetContext.Provider>
  );
}
