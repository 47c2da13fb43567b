// What is in a job's directory on its worker. It is read only once its owner asks.

import { pathOf, withQuery } from "./api.js";
import { h } from "./dom.js";
import { download } from "./download.js";
import { moment, size } from "./format.js";
import { icon } from "./icons.js";
import { redraw } from "./screen.js";
import { table } from "./table.js";
import { button, card, code, empty, loaded, notice } from "./widgets.js";

const PER_PAGE = 100;

/** A byte that is not UTF-8 comes as a lone surrogate, and must go back as that byte. */
function encoded(path) {
  const asByte = (character) => `%${(character.charCodeAt(0) & 0xff).toString(16)}`;
  const encode = (each) => (each.isWellFormed() ? encodeURIComponent(each) : asByte(each));
  return Array.from(path, encode).join("");
}

export function directoryCard({ name: id, watch }) {
  let folders = null;
  let cursor = null;
  const route = (kind, names) => `${pathOf("jobs", id, kind)}?path=${encoded(names.join("/"))}`;
  const listing = watch(
    () => folders && withQuery(route("files", folders), { limit: PER_PAGE, cursor }),
    { everyMs: 5000, apart: true },
  );

  function go(wanted, from = null) {
    [folders, cursor] = [wanted, from];
    listing.follow();
    redraw();
  }

  function action({ name, kind }) {
    const names = [...folders, name];
    if (kind === "directory") return button("Open", () => go(names), { "aria-label": `Open ${name}` });
    const save = () => download(route("file", names), name, `xce files ${id} PATH --read`);
    const label = { "aria-label": `Download ${name}` };
    return kind === "file" && button([icon("download"), "Download"], save, label);
  }

  const columns = [
    {
      title: "Name",
      class: "clipped wide",
      cell: (each) => code(each.name + (each.kind === "directory" ? "/" : "")),
    },
    { title: "Size", class: "number", cell: (each) => each.kind === "file" && size(each.size) },
    {
      title: "Modified",
      class: "optional",
      cell: (each) => each.modified_at && moment(each.modified_at),
    },
    { title: "Action", class: "actions", cell: action },
  ];

  function entries({ items }) {
    if (listing.isBehind) return empty("Loading…");
    return items.length ? table("Entries", columns, items, (each) => each.name) : empty("Empty.");
  }

  return (job) => {
    const next = !listing.isBehind && listing.value?.next;
    const tools = folders
      ? [
          button("Up", () => go(folders.slice(0, -1)), { key: "first", disabled: !folders.length }),
          cursor && button("First page", () => go(folders), { key: "restart" }),
          next && button("Next page", () => go(folders, next), { key: "next" }),
        ]
      : button("Browse", () => go([]), { key: "first" });
    const place = [job.cwd || "~", ...(folders ?? [])].join("/");
    return card(
      "Directory",
      { flush: true, note: `${place} on ${job.attempts.at(-1).worker}`, tools },
      folders && listing.isStale && notice("wait", listing.problem?.message ?? "The worker is slow."),
      folders && h("div", loaded(listing, entries)),
    );
  };
}
