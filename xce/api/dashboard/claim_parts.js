// What the pages that show reservations, sessions and loans have in common.

import { link } from "./address.js";
import { h } from "./dom.js";
import { counted, elapsed, NONE, pairs, size, until } from "./format.js";
import { paged, table } from "./table.js";
import { hostLink, joined, tags } from "./widgets.js";

const PER_PAGE = 20;

export const LOANS_TITLE = "Offers and other loans";
const LOAN_KINDS = { offer: "offer", cached: "cache", reserved: "role's reservation" };

export const reservationLink = (id) => h("a", { href: link(["claims", id]) }, id);
export const sessionLink = (id) => h("a", { href: link(["claims"], { search: id }) }, id);

/** The executor whose node a host is, if any. */
export const executorOf = (host) => host?.split("@")[1];

export function amountsView({ cpus, mem, gpus, resources = {} }) {
  const basic = [cpus && counted(cpus, "CPU"), mem && size(mem), gpus && counted(gpus, "GPU")];
  const parts = [...basic, ...pairs(resources)].filter(Boolean);
  return parts.length ? joined(parts.map((part) => h("span.amount", part))) : NONE;
}

export const countdown = (time) => (time ? h("time", { datetime: time }, until(time)) : NONE);

/** A table with its own place in the address, so that a page can have several. */
export function pagedTable(name, columns, rows, keyOf) {
  return paged(name.toLowerCase(), rows, PER_PAGE, (some) => table(name, columns, some, keyOf));
}

function loanKind(loan) {
  const marks = ["reserved", "revocable", "deleting"].filter((mark) => loan[mark]);
  return [LOAN_KINDS[loan.kind] ?? [`${loan.kind} `, h("bdi", loan.name)], " ", tags(marks)];
}

function borrower({ session, role, queue }) {
  if (session) return [sessionLink(session), role && [" of role ", h("bdi", role)]];
  return role ? ["role ", h("bdi", role)] : `queue ${queue}`;
}

export function loansTable(loans, { withHosts }) {
  const columns = [
    { title: "Kind", class: "folded", cell: loanKind },
    { title: "Id", class: "optional", cell: (loan) => loan.id },
    withHosts && { title: "Host", cell: (loan) => hostLink(loan.host) },
    { title: "Holds", class: "folded", cell: (loan) => amountsView(loan.amounts) },
    { title: "For", class: "folded", cell: borrower },
    { title: "User", class: "optional", cell: (loan) => loan.user },
    { title: "Age", class: "number optional", cell: (loan) => elapsed(loan.since) },
    { title: "Ends", class: "number optional", cell: (loan) => countdown(loan.until) },
  ];
  return pagedTable("Loans", columns, loans, (loan) => loan.id);
}
