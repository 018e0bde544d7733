import { FIGURES, figureOf, formatNumber } from "./figures.ts";

const COLOURS = { Forecaddie: "#1f77b4", Traefik: "#e08a1e" };
const PANELS = ["median", "pods", "steady", "peak"];
const [WIDTH, BAR, LEFT, RIGHT] = [440, 14, 56, 96];

const text = (x, y, content, more = "") => `<text x="${x}" y="${y}" ${more}>${content}</text>`;

/** Bars from zero. */
function panel(results, sizes, name) {
  const bars = sizes.flatMap((size, row) =>
    Object.keys(COLOURS).map((subject, at) => {
      const length = figureOf(results, subject, size, name);
      return { subject, length, label: formatNumber(length), y: 16 + row * 40 + at * (BAR + 2) };
    }),
  );
  const scale = (WIDTH - LEFT - RIGHT) / Math.max(...bars.map(({ length }) => length));
  return [
    text(0, 4, FIGURES[name][0], 'font-weight="bold"'),
    ...sizes.map((size, row) => text(LEFT - 8, 35 + row * 40, formatNumber(size), 'text-anchor="end"')),
    ...bars.flatMap(({ subject, length, label, y }) => [
      `<rect x="${LEFT}" y="${y}" width="${Math.max(1, length * scale).toFixed(1)}" height="${BAR}" fill="${COLOURS[subject]}"/>`,
      text((LEFT + length * scale + 6).toFixed(1), y + 11, label),
    ]),
  ];
}

export function drawChart(results) {
  const sizes = results.sizes.filter((size) => results.Traefik[size]);
  const height = 44 + sizes.length * 40;
  const legend = Object.entries(COLOURS).flatMap(([subject, colour], at) => [
    `<rect x="${16 + at * 110}" y="12" width="12" height="12" fill="${colour}"/>`,
    text(34 + at * 110, 22, subject),
  ]);
  const panels = PANELS.flatMap((name, at) => [
    `<g transform="translate(${16 + (at % 2) * WIDTH} ${52 + Math.floor(at / 2) * height})">`,
    ...panel(results, sizes, name),
    "</g>",
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${2 * WIDTH + 16} ${2 * height + 36}" font-family="sans-serif" font-size="12">`,
    "<title>Forecaddie and Traefik, by number of Ingresses</title>",
    '<rect width="100%" height="100%" fill="white"/>',
    ...legend,
    text(250, 22, "Rows are numbers of Ingresses. Shorter is better, except for requests/s."),
    ...panels,
    "</svg>\n",
  ].join("\n");
}
