import type { JSX } from "preact";

import { Heading, Loaded, Pager, Search, Table } from "../parts/common.js";
import { SessionTable } from "../parts/totals.js";
import { link, type Route, userLink } from "../route.js";
import { useCall } from "../server.js";
import { plural } from "../words.js";

const pageOf = (route: Route) => ({ contains: route.get("q"), pageSize: 50, pageToken: route.get("page") });

export function Sessions({ route }: { route: Route }): JSX.Element {
  const userId = route.get("user");
  return (
    <>
      <Heading
        title="Sessions"
        trail={
          userId
            ? [
                ["Users", link("users")],
                [userId, userLink(userId)],
              ]
            : undefined
        }
      >
        <Search route={route} name="q" label="Part of a session's or user's id" />
      </Heading>
      <Loaded from={useCall("listSessions", { ...pageOf(route), userId, newestFirst: true })}>
        {(page) => (
          <div class="card">
            <SessionTable sessions={page.sessions} empty="No session matches." />
            <Pager route={route} next={page.nextPageToken} />
          </div>
        )}
      </Loaded>
    </>
  );
}

export function Users({ route }: { route: Route }): JSX.Element {
  return (
    <>
      <Heading title="Users">
        <Search route={route} name="q" label="Part of a user's id" />
      </Heading>
      <Loaded from={useCall("listUsers", pageOf(route))}>
        {(page) => (
          <div class="card">
            <Table
              columns={["User", "#Sessions"]}
              empty="No user matches."
              rows={page.users.map(({ userId, sessions }) => [
                <a href={userLink(userId)}>{userId}</a>,
                <a class="plain" href={link("sessions", { user: userId })}>
                  {plural(sessions, "session")}
                </a>,
              ])}
            />
            <Pager route={route} next={page.nextPageToken} />
          </div>
        )}
      </Loaded>
    </>
  );
}
