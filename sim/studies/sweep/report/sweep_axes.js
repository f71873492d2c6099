// One figure over a sweep's axes: lines, and a heat map. `view` is {scope, figure, across, down,
// design}, where the design fixes the other axes.
'use strict';

const MAX_LINES = 6;
/** A heat map with more columns than this shows colours without numbers. */
const MAX_NUMBERED_COLUMNS = 16;
/** A heat map with more steps than this on an axis has no picture, which would outgrow a canvas. */
const MAX_SAVED_STEPS = 64;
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
    return {label: down?.label(scope, design, step), scores: designs.map(each => scope.scores.get(each)),
            values: designs.map(each => figure.value(scope, each))};
  });
}

/** The workload and the steps of the axes that are not drawn, which name a saved picture. */
const describeSlice = ({scope, across, down, design}) => [
  scope.name, ...AXES.filter(other => other !== across && other !== down)
      .map(other => `${other.name} = ${other.label(scope, design, other.stepOf(design))}`),
].join('; ');

function addLines(parent, view, labels, rows) {
  const {figure, across, down} = view;
  const shown = sample(rows, MAX_LINES);
  const {logarithmic} = spread(shown.flatMap(row => row.values));
  const legendTitle = down?.name + (shown.length < rows.length ? ` (${shown.length} of ${rows.length})` : '');
  const points = shown.flatMap(row => row.scores.map((score, x) => ({x, y: row.values[x], score})));
  // A mark's x is the position of its label. Chart.js takes such data unparsed, and in order.
  const marks = faultDatasets(points.filter(point => point.score).sort((a, b) => a.x - b.x), labels.length > 40 ? 3 : 9)
      .map(dataset => ({...dataset, parsing: false}));
  const label = ({dataset, datasetIndex, dataIndex, raw}) =>
    [`${dataset.label}: ${figure.show(raw)}`, ...describeFaults(shown[datasetIndex].scores[dataIndex])];
  addChart(parent, `${figure.key} over ${across.name}`, {
    type: 'line',
    data: {
      labels: labels.map(label => elide(label, 24)),
      datasets: [...shown.map((row, i) => ({
        label: elide(row.label ?? figure.key, 32), data: row.values.map(value => value ?? null),
        borderColor: PALETTE[i], backgroundColor: PALETTE[i], borderWidth: 2, clip: 8,
        showLine: across.isOrdered,
        ...CLOSED_MARKERS[i], pointRadius: labels.length > 40 ? 1 : 5,
      })), ...marks],
    },
    options: {
      interaction: {mode: 'nearest', axis: 'x', intersect: false},
      scales: {
        x: axis(across.name, null, {offset: true}),
        y: axis(figure.key, figure === SCORES.VMEM ? format.size : figure.show, logarithmic ? {type: 'logarithmic'} : {beginAtZero: true}),
      },
      plugins: {
        legend: {display: Boolean(down) || marks.length > 0, position: 'top', title: {display: Boolean(down), text: legendTitle},
                 labels: KEY_STYLE},
        tooltip: {filter: item => !item.dataset.isFault, callbacks: {label}},
      },
    },
  }, 360, describeSlice(view));
}

/** The cells of a heat map, by row. Each has its text and its faults, and its colours if its design ran. */
function heatCells(figure, rows, share) {
  return rows.map(row => row.values.map((value, column) => {
    if (!Number.isFinite(value)) {
      return {text: 'error', faults: [], notes: []};
    }
    const faults = faultsOf(row.scores[column]);
    return {text: figure.show(value) + faults.map(fault => fault.sign).join(''), faults, notes: describeFaults(row.scores[column]),
            color: heatColor(share(value)), ink: share(value) < 0.45 ? '#fff' : '#000'};
  }));
}

/** A heat map as a picture to save. Every cell has its number, so the picture needs no colour scale. */
function heatPicture({across, down}, labels, rows, cells, key) {
  const font = `12px ${Chart.defaults.font.family}`;
  const ruler = Object.assign(newContext(1, 1), {font});
  const widest = texts => texts.reduce((most, text) => Math.max(most, Math.ceil(ruler.measureText(text).width)), 0) + 16;
  const [heads, sides] = [labels, [down.name, ...rows.map(row => row.label)]].map(texts => texts.map(text => elide(text, 40)));
  const [left, cellWidth, cellHeight] = [widest(sides), widest([...heads, ...cells.flat().map(cell => cell.text)]), 26];
  const width = Math.max(left + heads.length * cellWidth + 8, left + widest([across.name]), widest([key]));
  const height = (rows.length + 3) * cellHeight;
  const context = newContext(width, height);
  const write = (text, x, line, color = '#000') => {
    Object.assign(context, {font, fillStyle: color, textAlign: 'center', textBaseline: 'middle'});
    context.fillText(text, x, (line + 0.5) * cellHeight);
  };
  return {context, width, height, draw() {
    write(across.name, (left + width) / 2, 0);
    heads.forEach((head, column) => write(head, left + (column + 0.5) * cellWidth, 1));
    sides.forEach((side, line) => write(side, left / 2, line + 1));
    cells.forEach((row, i) => row.forEach((cell, column) => {
      context.fillStyle = cell.color ?? '#fff';
      context.fillRect(left + column * cellWidth, (i + 2) * cellHeight, cellWidth - 1, cellHeight - 1);
      write(cell.text, left + (column + 0.5) * cellWidth, i + 2, cell.ink);
    }));
    write(key, width / 2, rows.length + 2);
  }};
}

function addHeatMap(parent, view, labels, rows) {
  const {figure, across, down} = view;
  const {least, most, logarithmic, share} = spread(rows.flatMap(row => row.values));
  const cells = heatCells(figure, rows, share);
  const numbered = labels.length <= MAX_NUMBERED_COLUMNS;
  const drawCell = ({text, faults, notes, color, ink}, row, column) => el('td', {
    class: !color ? 'failed' : faults.length > 0 ? 'faulty' : null,
    title: [`${row.label}; ${labels[column]}: ${text}`, ...notes].join('\n'),
    style: color && `background-color: ${color}; color: ${ink}`,
  }, numbered && text);
  const span = numbered ? 1 : Math.ceil(labels.length / 5);
  const heads = labels.map((label, i) =>
    i % span === 0 && el('th', {colspan: Math.min(span, labels.length - i)}, elide(label, 24)));
  const rowSpan = numbered ? 1 : Math.ceil(rows.length / 20);
  addScroller(parent, el('table', {class: numbered ? null : 'dense'},
      el('thead', {}, el('tr', {}, el('th', {rowspan: 2}, down.name), el('th', {colspan: labels.length}, across.name)),
         el('tr', {}, heads)),
      el('tbody', {}, rows.map((row, i) => el('tr', {},
         i % rowSpan === 0 && el('th', {rowspan: rowSpan}, elide(row.label, 24)),
         cells[i].map((cell, column) => drawCell(cell, row, column)))))), 'heat');
  const ramp = `background: linear-gradient(to right, ${VIRIDIS.map(color => `rgb(${color})`)})`;
  add(parent, 'div', {class: 'controls note'}, figure.show(least), el('span', {class: 'ramp', style: ramp}),
      figure.show(most), logarithmic && '(logarithmic scale)');
  const faults = FAULTS.filter(fault => cells.flat().some(cell => cell.faults.includes(fault)));
  const key = faults.map(fault => `${fault.sign} ${fault.label}`).join('; ');
  if (key) {
    add(parent, 'p', {class: 'note'},
        `${numbered ? key : `Striped: ${faults.map(fault => fault.label).join(', or ')}`}. Point at a cell for the details.`);
  }
  if (Math.max(labels.length, rows.length) <= MAX_SAVED_STEPS) {
    addSaveLinks(parent, describeSlice(view), `${figure.key} over ${across.name} and ${down.name}`,
                 () => heatPicture(view, labels, rows, cells, key));
  }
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
