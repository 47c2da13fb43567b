// The user's token, which lives only as long as the tab.

const KEY = "xce.token";

export const session = {
  token: sessionStorage.getItem(KEY),
  problem: "", // Why the last token was dropped.
  changes: new EventTarget(),
};

function signIn(token) {
  sessionStorage.setItem(KEY, token);
  Object.assign(session, { token, problem: "" });
  session.changes.dispatchEvent(new Event("change"));
}

export function signOut(problem = "") {
  sessionStorage.removeItem(KEY);
  Object.assign(session, { token: null, problem });
  session.changes.dispatchEvent(new Event("change"));
}

/** Takes what was pasted, with any spaces or quotes around it. */
export function offerToken(text) {
  const token = text.trim().replace(/^["']|["']$/g, "");
  if (/^[!-~]{1,4096}$/.test(token)) signIn(token);
  else signOut("That is not a token. A token is one word that starts with xce-.");
}

/** The link of `xce up` carries a token, which must not stay in the address or the history. */
export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null || location.hash.startsWith("#/")) return false;
  history.replaceState(null, "", `${location.pathname}#/`);
  offerToken(token);
  return true;
}
