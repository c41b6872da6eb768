// Light and dark. The system decides, until the user chooses the other.

const KEY = "theme";
const { style } = document.documentElement;

export function restoreTheme() {
  style.colorScheme = localStorage.getItem(KEY) ?? "";
}

export function switchTheme() {
  if (style.colorScheme) localStorage.removeItem(KEY);
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (style.colorScheme !== other) localStorage.setItem(KEY, other);
  restoreTheme();
}
