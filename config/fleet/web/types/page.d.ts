/** Strings and numbers become text. What is false or absent shows nothing. */
type Child = Node | string | number | false | null | undefined | Child[];

type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: Event) => unknown) | Record<string, string>
>;

type Tone = "good" | "warn" | "bad" | "busy" | "plain";

/** One stay at an address of the page. `signal` aborts when the user leaves. */
type Visit = { root: HTMLElement; name: string; query: URLSearchParams; signal: AbortSignal };

/** The handle of a view that keeps itself up to date. */
type Watch = { refresh(): void; redraw(): void; change(filters: Record<string, string | number>): void };
