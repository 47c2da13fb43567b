// The form that asks for a token.

import { h } from "./dom.js";
import { logo } from "./frame.js";
import { offerToken, session } from "./session.js";
import { code, notice } from "./widgets.js";

export function signInForm() {
  function onsubmit(event) {
    event.preventDefault();
    offerToken(event.target.elements.token.value);
  }
  return h(
    "main.entrance",
    h(
      "form.card",
      { onsubmit },
      logo(),
      h("h1", "Sign in to XCE"),
      h("div", { role: "alert" }, session.problem && notice("bad", session.problem)),
      h(
        "label.field",
        h("span", "Token"),
        h("input", { id: "token", type: "password", required: true, autocomplete: "off" }),
      ),
      h("button.button.main", "Sign in"),
      h(
        "p.muted",
        [
          "It is the ",
          code("token"),
          " in your ",
          code("client.toml"),
          ". An admin makes one with ",
        ],
        [code("xce token create"), ". It is kept only until you close this tab."],
      ),
    ),
  );
}
