// Addresses within the page: `#/section/name?query`. They hold all filters, so every view can be linked to.

/** @param {string} section @param {string | number} [name] @param {Record<string, string>} [query] */
export function address(section, name, query) {
  const rest = name === undefined ? "" : `/${encodeURIComponent(name)}`;
  return `#/${section}${rest}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

export function currentAddress() {
  const [, section = "", name = "", query] = /^#\/([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
  // The names of devices and classes have no character that is escaped.
  return { section: section || "devices", name, query: new URLSearchParams(query) };
}

/**
 * Changes `query` and the address, without a new visit. An empty value removes its name.
 * @param {URLSearchParams} query @param {Record<string, string | number>} changes
 */
export function amend(query, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, String(value));
    else query.delete(name);
  }
  history.replaceState(null, "", (location.hash.split("?")[0] || "#/") + (query.size ? `?${query}` : ""));
}
