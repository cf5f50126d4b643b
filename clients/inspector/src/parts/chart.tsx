import "uplot/dist/uPlot.min.css";

import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";

import type { Call } from "../types.js";
import { cacheBreaks, compact, count, SLOTS, tokensIn } from "../words.js";

const HEIGHT = 320;
// Past this, bars are too thin to have gaps between them.
const MOST_BARS = 250;

const colour = (name: string): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function plot(calls: Call[], target: HTMLElement, open: (call: number) => void, zoomed: (yes: boolean) => void): uPlot {
  const slots = SLOTS.filter((name) => calls.some((call) => tokensIn(call, name) > 0));
  const upTo = (call: Call, end: number): number =>
    slots.slice(0, end).reduce((sum, name) => sum + tokensIn(call, name), 0);
  const top = calls.reduce((most, call) => Math.max(most, call.inputTokens), 1);
  const dense = calls.length > MOST_BARS;
  const described =
    (text: (call: Call) => string): uPlot.Series.Value =>
    (_plot, _value, _series, at) => {
      const call = at === null ? undefined : calls[at];
      return (call && text(call)) || "–";
    };
  // Each is drawn from the axis to its own top, and the next is drawn over it.
  const stacks = slots.map((name, at) => ({
    data: calls.map((call) => upTo(call, at + 1)),
    series: {
      label: name,
      fill: colour(name),
      width: 0,
      points: { show: false },
      paths: dense ? uPlot.paths.stepped?.({ align: 1 }) : uPlot.paths.bars?.({ size: [0.82, 48] }),
      value: described((call) => count(tokensIn(call, name))),
    },
  }));
  const mark = (label: string, tone: string, height: number, text: (call: Call) => string) => ({
    data: calls.map((call) => (text(call) ? top * height : null)),
    series: {
      label,
      fill: colour(tone),
      paths: () => null,
      points: { show: true, size: dense ? 5 : 9, width: 0, fill: colour(tone) },
      value: described(text),
    },
  });
  const lines = [
    ...stacks.reverse(),
    mark("fold", "fold", 1.05, (call) => (call.folded ? `through message ${count(call.foldedThrough)}` : "")),
    mark("cache break", "break", 1.11, (call) => cacheBreaks(call).join(", ")),
  ];
  const axis = { stroke: colour("faint"), ticks: { show: false }, font: "12px system-ui, sans-serif" };
  const chart = new uPlot(
    {
      width: target.clientWidth,
      height: HEIGHT,
      hooks: { setScale: [({ series }) => zoomed((series[0]?.idxs ?? []).join() !== `0,${calls.length - 1}`)] },
      cursor: { y: false, points: { show: false } },
      scales: { x: { time: false, range: (_plot, from, to) => [from - 0.6, to + 0.6] }, y: { range: [0, top * 1.16] } },
      axes: [
        {
          ...axis,
          grid: { show: false },
          size: 30,
          incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 1e5],
        },
        { ...axis, grid: { stroke: colour("line"), width: 1 }, values: (_plot, values) => values.map(compact) },
      ],
      series: [{ label: "call", value: described((call) => count(call.call)) }, ...lines.map((line) => line.series)],
    },
    [calls.map((call) => call.call), ...lines.map((line) => line.data)],
    target,
  );
  chart.over.addEventListener("click", () => {
    const call = calls[chart.cursor.idx ?? -1];
    if (call) open(call.call);
  });
  return chart;
}

export function SlotChart(props: { calls: Call[]; open: (call: number) => void }): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const [zoomed, setZoomed] = useState(false);
  const [round, setRound] = useState(0);
  useEffect(() => {
    const target = holder.current;
    if (!target) return;
    let chart = plot(props.calls, target, props.open, setZoomed);
    const recolour = (): void => {
      chart.destroy();
      chart = plot(props.calls, target, props.open, setZoomed);
    };
    const dark = matchMedia("(prefers-color-scheme: dark)");
    const sizes = new ResizeObserver(() => chart.setSize({ width: target.clientWidth, height: HEIGHT }));
    dark.addEventListener("change", recolour);
    sizes.observe(target);
    return () => {
      dark.removeEventListener("change", recolour);
      sizes.disconnect();
      chart.destroy();
    };
  }, [props.calls, round]);
  return (
    <>
      <button class="zoom" disabled={!zoomed} onClick={() => setRound(round + 1)}>
        Zoom out
      </button>
      <div
        class="chart"
        ref={holder}
        role="img"
        aria-label={`Tokens in each slot of ${count(props.calls.length)} calls. The table below lists them.`}
      />
    </>
  );
}
