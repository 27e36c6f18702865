// The running figures: a tile for each, drawn from the statuses seen since the page was opened.

import { $, ago, counted, el, percent, span } from "./dom.js";

const HISTORY = 60;
const SVG = "http://www.w3.org/2000/svg";
const RECENT_DRIFT_SECONDS = 3600;
const seen = [];

const number = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
const lagOf = ({ lag }) => Object.values(lag).reduce((sum, records) => sum + records, 0);

// Counts start again when the server does, hence the floor.
const rates = (key) =>
  seen.slice(1).map((now, at) => Math.max(0, now[key] - seen[at][key]) / (now.time - seen[at].time));

export function drawFigures(status) {
  seen.push({ ...status, time: performance.now() / 1000 });
  seen.splice(0, seen.length - HISTORY);
  const tiles = status.kind === "replica"
    ? [throughput, lag, rejected]
    : [accuracy, throughput, lag, rebuilds, drift, rejected];
  $("tiles").replaceChildren(...tiles.map((figure) => tile(figure(status))));
  const notes = { ...status.notes, "The last rebuild failed": status.rebuild_error };
  $("notes").replaceChildren(
    ...Object.entries(notes)
      .filter(([, text]) => text)
      .map(([topic, text]) => el("li", {}, `${topic}: ${text}`)),
  );
}

function accuracy({ accuracy, scored }) {
  return {
    title: "Running accuracy",
    value: accuracy === null ? "–" : percent(accuracy),
    detail: `${counted(scored, "example")} scored`,
    series: seen.map((status) => status.accuracy ?? 0),
  };
}

function throughput() {
  const series = rates("answered");
  return {
    title: "Parses a second",
    value: number(series.at(-1) ?? 0),
    detail: `${number(rates("version").at(-1) ?? 0)} changes a second`,
    series,
  };
}

function lag(status) {
  const streams = Object.keys(status.lag).length;
  return {
    title: "Lag",
    value: number(lagOf(status)),
    detail: streams ? `unread in ${counted(streams, "stream")}` : "no log or topic is open",
    series: streams ? seen.map(lagOf) : [],
  };
}

function rebuilds(status) {
  const last = status.crf_built_at
    ? `${ago(status.crf_built_at)}, took ${number(status.rebuild_seconds)} s`
    : "none yet";
  return {
    title: "Rebuilds",
    value: number(status.rebuilds),
    detail: status.rebuilding ? "one is running" : last,
    isAlarming: status.rebuild_error !== null,
  };
}

function drift({ drifts, drifted_at }) {
  return {
    title: "Drift alarms",
    value: number(drifts),
    detail: drifted_at ? `errors rose ${ago(drifted_at)}` : "no rise in errors",
    isAlarming: Date.now() / 1000 - drifted_at < RECENT_DRIFT_SECONDS,
  };
}

function rejected({ rejected, rejections: [last] }) {
  return {
    title: "Rejected messages",
    value: number(rejected),
    detail: last ? `the last ${ago(last.time)}` : "none to show",
  };
}

function tile({ title, value, detail, series = [], isAlarming }) {
  return el(
    "div",
    { className: isAlarming ? "card tile alarming" : "card tile" },
    el("h2", {}, title),
    el("strong", {}, value),
    series.length > 1 && sparkline(series),
    span("quiet", detail),
  );
}

function sparkline(series) {
  const top = Math.max(...series, 1);
  const points = series.map((value, at) => `${at},${1 - value / top}`).join(" ");
  const last = series.length - 1;
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${last} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [tag, outline] of [["polygon", `0,1 ${points} ${last},1`], ["polyline", points]]) {
    svg.appendChild(document.createElementNS(SVG, tag)).setAttribute("points", outline);
  }
  return svg;
}
