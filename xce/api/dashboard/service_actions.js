// What can be done to a service, to one of its instances, and to its latest update.

import { action, field } from "./actions.js";
import { link } from "./address.js";
import { pathOf, withQuery } from "./api.js";

const MOST_INSTANCES = 1000;
const messageField = () => field("message", "Message, for the history", { maxlength: 256 });

export const isUpdating = ({ update }) => Boolean(update && !update.finished_at);

/** Each asks first, since all of them change what serves. */
function serviceAction(service, verb, name, { fields, body, ...options }) {
  const path = pathOf("services", service.full_name, verb.replace(" ", "").toLowerCase());
  return action(verb, name, {
    fields: [fields, messageField()],
    request: ({ message, count }) => ["POST", path, { message, count: count && +count, ...body }],
    ...options,
  });
}

export function serviceActions(service) {
  const { full_name: name, size, counts, removed } = service;
  if (removed) return null;
  const count = { type: "number", min: 0, max: MOST_INSTANCES, required: true, value: size };
  const aborts = isUpdating(service) ? " The update is aborted." : "";
  return [
    !isUpdating(service) && [
      serviceAction(service, "Scale", name, {
        effect: "Instances are added or removed at the highest numbers.",
        fields: field("count", "Instances", count),
        done: "Scaling",
      }),
      size > 0 &&
        serviceAction(service, "Restart", name, {
          effect: "Each instance gets a new job as it can be spared, and stopped ones start again.",
          done: "Restarting",
        }),
    ],
    (counts.stopped < size || isUpdating(service)) &&
      serviceAction(service, "Stop", name, {
        effect: `All instances end, and stay down until a restart or an apply.${aborts}`,
        destroys: true,
        done: "Stopping",
      }),
    action("Remove", name, {
      effect: "All instances end, and the service and its history are forgotten.",
      fields: messageField(),
      destroys: true,
      request: (query) => ["DELETE", withQuery(pathOf("services", name), query)],
      done: "Removing",
      then: () => (location.hash = link(["services"])),
    }),
  ];
}

export function instanceActions(service, { number, state }) {
  const [name, body] = [`instance ${number}`, { instances: [number] }];
  return [
    serviceAction(service, "Restart", name, {
      effect: "It gets a new job once the service can spare it.",
      body,
      done: "Restarting",
    }),
    state !== "stopped" &&
      serviceAction(service, "Stop", name, {
        effect: "It ends now, whatever the minimum, and stays down until a restart or an apply.",
        body,
        destroys: true,
        done: "Stopping",
      }),
  ];
}

export function updateActions(service) {
  const { number, state, backward, settings } = service.update;
  const steer = (verb, done, effect, destroys) =>
    serviceAction(service, verb, `update ${number}`, { effect, done, destroys });
  return [
    isUpdating(service) && [
      settings.pulse_ms && !backward && steer("Pulse", "Pulsed", "It goes on for one interval."),
      state === "paused"
        ? steer("Resume", "Resumed", "It goes on where it was.")
        : steer("Pause", "Paused", "It changes no further instance until it is resumed."),
    ],
    // The first made the service, so nothing ran before it.
    number > 1 &&
      !backward &&
      steer("Roll back", "Rolling back", "The instances get back what they ran before it."),
    isUpdating(service) &&
      steer("Abort", "Aborted", "It ends here. Each instance keeps the version that it has.", true),
  ];
}
