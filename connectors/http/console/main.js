// Starts the console, and keeps it up to date.

import { get } from "./api.js";
import { refreshLabels } from "./bench.js";
import { $, counted, toast } from "./dom.js";
import { drawFigures } from "./figures.js";
import { isInUse, openList, refreshList } from "./lists.js";

const POLL_MILLISECONDS = 1000;
const POLLS_A_REFRESH = 5; // The lists cost the learner a query, and the status costs it nothing.

async function poll(count) {
  const status = document.hidden && count ? undefined : await get("status").catch(() => null);
  setTimeout(poll, POLL_MILLISECONDS, status ? count + 1 : count);
  if (status === undefined) return;
  const isReplica = status?.kind === "replica";
  $("role").textContent = !status ? "offline" : isReplica ? "replica" : "learning";
  $("role").className = status ? "pill" : "pill warn";
  if (!status) return;
  document.body.classList.toggle("replica", isReplica);
  const version = status.version.toLocaleString("en");
  $("holdings").textContent = `version ${version} · ${counted(status.examples, "example")}`;
  drawFigures(status);
  if (count % POLLS_A_REFRESH) return;
  refreshLabels();
  if (isReplica) return;
  if (count === 0) openList("queue");
  else if (!isInUse()) refreshList();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, { isFault: true });
});
addEventListener("learnt", () => Promise.all([refreshLabels(), refreshList()]));
poll(0);
