// Starts the page, and shows the view that the address names.

import { address, currentAddress } from "./address.js";
import { Refusal, closeSession, isOperator, openSession, sessionEvents } from "./api.js";
import { showAudit } from "./audit.js";
import { showClasses } from "./classes.js";
import { showDevice } from "./device.js";
import { showDevices } from "./devices.js";
import { attempt, closeDialogs } from "./dialog.js";
import { h, patch } from "./dom.js";
import { forgetDrafts, showEditor } from "./editor.js";
import { showEnrolment } from "./enrolment.js";
import { icon } from "./icons.js";
import { brand, logIn } from "./login.js";
import { button, iconButton, muted } from "./parts.js";
import { showRollout } from "./rollout.js";
import { showRollouts } from "./rollouts.js";
import { restoreTheme, switchTheme } from "./theme.js";
import { failure, notFound } from "./watch.js";

/** @typedef {(visit: Visit) => unknown} View */
/** @type {{id: import("./icons.js").IconName, title: string, all: View, one?: View, isForOperators?: boolean}[]} */
const SECTIONS = [
  { id: "devices", title: "Devices", all: showDevices, one: showDevice },
  { id: "flows", title: "Flows", all: showClasses, one: showEditor },
  { id: "rollouts", title: "Roll-outs", all: showRollouts, one: showRollout },
  { id: "enrolment", title: "Enrolment", all: showEnrolment, isForOperators: true },
  { id: "audit", title: "Audit log", all: showAudit },
];

async function logOut() {
  await closeSession();
  // Nothing of this user stays in memory for the next.
  location.reload();
}

/** Shows the page until the session ends. @param {Api.Session} session */
async function work({ user, role }) {
  const sections = SECTIONS.filter((section) => isOperator() || !section.isForOperators);
  const [menu, main] = [h("nav", { "aria-label": "Sections" }), h("main", { tabindex: -1 })];
  const account = h(
    "div",
    { class: "account" },
    h("div", {}, h("strong", {}, user), muted(role)),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("leave", "Log out", () => attempt(logOut)),
  );
  const skip = button("Skip to the content", () => main.focus(), { class: "skip" });
  document.body.replaceChildren(h("div", { class: "shell" }, h("header", {}, skip, brand(), menu, account), main));

  let stay = new AbortController();
  function leave() {
    stay.abort();
    stay = new AbortController();
    closeDialogs();
  }
  function arrive() {
    leave();
    const { section: id, name, query } = currentAddress();
    const section = sections.find((section) => section.id === id);
    patch(
      menu,
      sections.map((it) =>
        h("a", { href: address(it.id), "aria-current": it === section && "page" }, icon(it.id), it.title),
      ),
    );
    document.title = [name, section?.title, "weir fleet"].filter(Boolean).join(" · ");
    const [view, root] = [name ? section?.one : section?.all, h("div", { class: "stack" })];
    main.replaceChildren(root);
    main.focus();
    scrollTo(0, 0);
    if (view) view({ root, name, query, signal: stay.signal });
    else patch(root, notFound("There is no such page, or your role cannot open it."));
  }

  addEventListener("hashchange", arrive);
  arrive();
  await new Promise((resolve) => sessionEvents.addEventListener("ended", resolve, { once: true }));
  removeEventListener("hashchange", arrive);
  leave();
}

async function run() {
  let session = await openSession().catch((error) => {
    if (error instanceof Refusal && error.status === 401) return logIn();
    throw error;
  });
  for (;;) {
    await work(session);
    const { user } = session;
    session = await logIn("Your session has ended. Log in to go on where you were.");
    if (session.user !== user) forgetDrafts();
  }
}

restoreTheme();
run().catch((error) => document.body.replaceChildren(failure(error, () => location.reload())));
