import { type JSX, render } from "preact";
import { useEffect, useRef } from "preact/hooks";

import { Glossary } from "./parts/glossary.js";
import { link, type Route, useRoute } from "./route.js";
import { hasKey, setKey, useCall } from "./server.js";
import { CallView } from "./views/call.js";
import { Doctor } from "./views/doctor.js";
import { Sessions, Users } from "./views/lists.js";
import { Overview } from "./views/overview.js";
import { Session } from "./views/session.js";
import { User } from "./views/user.js";
// It comes last, so that it overrides the chart's own styles.
import "./style.css";

type View = (props: { route: Route }) => JSX.Element;

// Each view, and the section of the menu that it belongs to.
const VIEWS = new Map<string, [View, string]>([
  ["", [Overview, ""]],
  ["sessions", [Sessions, "sessions"]],
  ["session", [Session, "sessions"]],
  ["call", [CallView, "sessions"]],
  ["users", [Users, "users"]],
  ["user", [User, "users"]],
  ["doctor", [Doctor, "doctor"]],
]);
const MENU = { "": "Overview", sessions: "Sessions", users: "Users", doctor: "Doctor" };

function App(): JSX.Element {
  const route = useRoute();
  const tenant = useCall("describeServer", {}).value?.tenant;
  const main = useRef<HTMLElement>(null);
  const [View, section] = VIEWS.get(route.view) ?? [() => <p class="error">There is no such view.</p>];
  // As on a new page, the keyboard starts at the top of a new view.
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [route.view]);
  return (
    <>
      <header class="top">
        <a class="brand" href={link("")}>
          <img src="icon.svg" alt="" width="18" height="18" />
          contextd
        </a>
        <nav class="tabs" aria-label="Sections">
          {Object.entries(MENU).map(([view, title]) => (
            <a href={link(view)} aria-current={view === section}>
              {title}
            </a>
          ))}
        </nav>
        <span class="row actions">
          {tenant && <span class="badge">tenant: {tenant}</span>}
          {hasKey() && (
            <button class="quiet" onClick={() => setKey(null)}>
              Forget the key
            </button>
          )}
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        <View route={route} />
        <Glossary />
      </main>
    </>
  );
}

render(<App />, document.body);
