// The log-in form.

import { openSession } from "./api.js";
import { field, form } from "./dialog.js";
import { h } from "./dom.js";
import { notice } from "./parts.js";

export const brand = () =>
  h(
    "div",
    { class: "brand" },
    h("img", { src: "/web/logo.svg", alt: "" }),
    h("span", {}, h("strong", {}, "weir"), " fleet"),
  );

/** @param {string} [reason] @returns {Promise<Api.Session>} */
export function logIn(reason) {
  return new Promise((resolve) => {
    const user = h("input", { name: "user", required: true, autocomplete: "username", autocapitalize: "none" });
    const password = h("input", {
      name: "password",
      type: "password",
      required: true,
      autocomplete: "current-password",
    });
    const credentials = form(
      [field("User", user), field("Password", password)],
      h("button", { class: "primary" }, "Log in"),
      async (values) => resolve(await openSession({ user: values("user").trim(), password: values("password") })),
    );
    const help = h(
      "p",
      { class: "muted" },
      "New server? The user is ",
      h("code", {}, "admin"),
      ", and the password is in the file ",
      h("code", {}, "admin.password"),
      " in its data directory.",
    );
    document.title = "Log in · weir fleet";
    document.body.replaceChildren(
      h(
        "main",
        { class: "login" },
        brand(),
        h("div", { class: "card stack" }, h("h1", {}, "Log in"), reason && notice("warn", reason), credentials),
        help,
      ),
    );
    user.focus();
  });
}
