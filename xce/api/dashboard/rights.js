// Which controls to show. The cluster checks every request itself.

export const isOperator = (caller) => ["operator", "admin"].includes(caller?.role);

export function operates(caller, queue) {
  return isOperator(caller) || Boolean(caller?.operates.includes(queue));
}

export const controls = (caller, job) => caller?.user === job.user || operates(caller, job.queue);
