// One figure over a sweep's axes: lines, and a heat map. `view` is {scope, figure, across, down,
// design}, where the design fixes the other axes.
'use strict';

const MAX_LINES = 6;
/** A heat map with more columns than this shows colours without numbers. */
const MAX_NUMBERED_COLUMNS = 16;
/** Samples of Smith and van der Walt's viridis, whose lightness alone gives the order. */
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function heatColor(share) {
  const place = share * (VIRIDIS.length - 1);
  const low = Math.min(Math.floor(place), VIRIDIS.length - 2);
  return `rgb(${VIRIDIS[low].map((from, i) => Math.round(from + (VIRIDIS[low + 1][i] - from) * (place - low)))})`;
}

/** Values that span more than a factor of 20 need a logarithmic scale to be told apart. */
function spread(values) {
  const known = values.filter(Number.isFinite);
  const least = known.reduce((a, b) => Math.min(a, b), Infinity);
  const most = known.reduce((a, b) => Math.max(a, b), -Infinity);
  const logarithmic = least > 0 && most > 20 * least;
  const scale = logarithmic ? Math.log : Number;
  const share = value => most > least ? (scale(value) - scale(least)) / (scale(most) - scale(least)) : 0.5;
  return {least, most, logarithmic, share};
}

/** At most `count` of the items, evenly spaced, with both ends. */
const sample = (items, count) => items.length <= count ? items :
  Array.from({length: count}, (_, i) => items[Math.round(i * (items.length - 1) / (count - 1))]);

/** One row for each step of the axis `down`, or a single row if there is no such axis. */
function sliceRows({scope, figure, across, down, design}) {
  return (down?.steps ?? [0]).map(step => {
    const designs = across.steps.map(column => across.move(down?.move(design, step) ?? design, column));
    return {label: down?.label(scope, design, step), designs, values: designs.map(each => figure.value(scope, each))};
  });
}

function addLines(parent, {figure, across, down}, labels, rows) {
  const shown = sample(rows, MAX_LINES);
  const {logarithmic} = spread(shown.flatMap(row => row.values));
  const legendTitle = down?.name + (shown.length < rows.length ? ` (${shown.length} of ${rows.length})` : '');
  addChart(parent, `${figure.key} over ${across.name}`, {
    type: 'line',
    data: {
      labels: labels.map(label => elide(label, 24)),
      datasets: shown.map((row, i) => ({
        label: elide(row.label ?? figure.key, 32), data: row.values.map(value => value ?? null),
        borderColor: PALETTE[i], backgroundColor: PALETTE[i], borderWidth: 2, clip: 8,
        showLine: across.isOrdered,
        pointStyle: POINT_STYLES[i], pointRadius: labels.length > 40 ? 1 : 5,
      })),
    },
    options: {
      interaction: {mode: 'index', intersect: false},
      scales: {
        x: axis(across.name, null, {offset: true}),
        y: axis(figure.key, figure === SCORES.VMEM ? format.size : figure.show, logarithmic ? {type: 'logarithmic'} : {beginAtZero: true}),
      },
      plugins: {
        legend: {display: Boolean(down), position: 'top', title: {display: true, text: legendTitle}, labels: {usePointStyle: true}},
        tooltip: {callbacks: {label: item => `${item.dataset.label}: ${figure.show(item.raw)}`}},
      },
    },
  }, 360);
}

function addHeatMap(parent, {scope, figure, across, down}, labels, rows) {
  const {least, most, logarithmic, share} = spread(rows.flatMap(row => row.values));
  const numbered = labels.length <= MAX_NUMBERED_COLUMNS;
  const cell = (row, column) => {
    const value = row.values[column];
    const ran = Number.isFinite(value);
    const text = ran ? figure.show(value) + (scope.scores.get(row.designs[column]).fits ? '' : '*') : 'error';
    return el('td', {
      class: ran ? null : 'failed', title: `${row.label}; ${labels[column]}: ${text}`,
      style: ran ? `background: ${heatColor(share(value))}; color: ${share(value) < 0.45 ? '#fff' : '#000'}` : null,
    }, numbered && text);
  };
  const span = numbered ? 1 : Math.ceil(labels.length / 5);
  const heads = labels.map((label, i) =>
    i % span === 0 && el('th', {colspan: Math.min(span, labels.length - i)}, elide(label, 24)));
  const rowSpan = numbered ? 1 : Math.ceil(rows.length / 20);
  add(parent, 'div', {class: 'scroll heat'}, el('table', {class: numbered ? null : 'dense'},
      el('thead', {}, el('tr', {}, el('th', {rowspan: 2}, down.name), el('th', {colspan: labels.length}, across.name)),
         el('tr', {}, heads)),
      el('tbody', {}, rows.map((row, i) => el('tr', {},
         i % rowSpan === 0 && el('th', {rowspan: rowSpan}, elide(row.label, 24)),
         labels.map((_, column) => cell(row, column)))))));
  const ramp = `background: linear-gradient(to right, ${VIRIDIS.map(color => `rgb(${color})`)})`;
  add(parent, 'div', {class: 'controls note'}, figure.show(least), el('span', {class: 'ramp', style: ramp}),
      figure.show(most), logarithmic && '(logarithmic scale)');
}

/** A selector calls `change` with the members of the view that it sets. */
function addAxesSection(parent, view, change) {
  const {scope, figure, across, down, design} = view;
  const section = addSection(parent, 'axes', 'Over the axes', `${figure.key}: ${figure.definition}.`);
  const name = option => option.name;
  add(section, 'div', {class: 'controls'},
      selector('Figure', [...Object.values(SCORES), ...scope.isMean ? [] : METRICS], figure,
               option => option.key, chosen => change({figure: chosen})),
      down && selector('Across', AXES, across, name,
                       chosen => change({across: chosen, down: chosen === down ? across : down})),
      down && selector('Lines and rows', AXES, down, name,
                       chosen => change({down: chosen, across: chosen === across ? down : across})),
      AXES.filter(other => other !== across && other !== down).map(other =>
        selector(other.name, other.steps, other.stepOf(design), step => other.label(scope, design, step),
                 step => change({design: other.move(design, step)}))));
  const rows = sliceRows(view);
  if (!rows.some(row => row.values.some(Number.isFinite))) {
    add(section, 'p', {class: 'warning'}, 'No design ran at these settings.');
    return;
  }
  const labels = across.steps.map(step => across.label(scope, design, step));
  const columns = add(section, 'div', {class: labels.length > 6 ? null : 'columns'});
  addLines(add(columns, 'div'), view, labels, rows);
  if (down) {
    addHeatMap(add(columns, 'div'), view, labels, rows);
  }
}
