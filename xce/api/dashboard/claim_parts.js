// What the pages that show reservations, sessions and loans have in common.

import { link } from "./address.js";
import { h } from "./dom.js";
import { counted, elapsed, NONE, pairs, size, until } from "./format.js";
import { paged, table } from "./table.js";
import { hostLink, tags } from "./widgets.js";

export const PER_PAGE = 20;

const LOAN_KINDS = { offer: "offer", cached: "cache", reserved: "role's reservation" };

export const reservationLink = (id) => h("a", { href: link(["claims", id]) }, id);
export const sessionLink = (id) => h("a", { href: link(["claims"], { search: id }) }, id);

/** The executor whose node a host is, if any. */
export const executorOf = (host) => host?.split("@")[1];

export function amountsText({ cpus, mem, gpus, resources = {} }) {
  const basic = [cpus && counted(cpus, "CPU"), mem && size(mem), gpus && counted(gpus, "GPU")];
  return [...basic, ...pairs(resources)].filter(Boolean).join(", ") || NONE;
}

export const expiry = (time) => (time ? h("time", { datetime: time }, until(time)) : NONE);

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
    { title: "Id", cell: (loan) => loan.id },
    { title: "Kind", cell: loanKind },
    withHosts && { title: "Host", cell: (loan) => hostLink(loan.host) },
    { title: "Holds", cell: (loan) => amountsText(loan.amounts) },
    { title: "For", cell: borrower },
    { title: "User", class: "optional", cell: (loan) => loan.user },
    { title: "Age", class: "number optional", cell: (loan) => elapsed(loan.since) },
    { title: "Ends", class: "number optional", cell: (loan) => expiry(loan.until) },
  ];
  return pagedTable("Loans", columns, loans, (loan) => loan.id);
}
