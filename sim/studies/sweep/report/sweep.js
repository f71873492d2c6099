// The page of a sweep.
'use strict';

const FAILED = DATA.points.filter(point => point.error).length;
const TOO_LARGE = DATA.points.filter(point => point.fits === false).length;

const counted = (count, noun) => `${format.count(count)} ${noun}${count === 1 ? '' : 's'}`;
const metric = key => METRICS.find(candidate => candidate.key === (METRIC_LABELS[key] ?? key));

const anyLong = texts => texts.some(text => text.length > 24);

/** A column for each swept key. `point(row)` gives the row's point. */
const keyColumns = point => DATA.keys.map((label, i) => {
  const text = row => point(row).values[i];
  const sizes = new Map([...new Set(DATA.points.map(each => each.values[i]))].map(value => [value, quantity(value)]));
  return [...sizes.values()].some(Number.isNaN) ?
    {label, value: text, long: anyLong([...sizes.keys()])} :
    {label, value: row => sizes.get(text(row)), format: (_, row) => text(row)};
});

const figureColumn = (figure, value) => ({label: figure.key, help: figure.definition, format: figure.show, value});
const fitsColumns = fits => TOO_LARGE === 0 ? [] :
  [{label: 'fits in memory', value: row => ({true: 'yes', false: 'no'})[fits(row)]}];

const LIMIT_COLUMNS = DATA.limits.length === 0 ? [] :
  [{label: 'limits broken', value: point => point.broken && (brokenLimits([point]).join('; ') || 'none'), long: true}];

/** The scores to show. Hardware figures are left out if the sweep does not vary them. */
const shownScores = scope => Object.values(SCORES).filter(
    ({key}) => !['area', 'PEs', 'VMEM'].includes(key) || key in scope.fronts);

/** The columns of a table whose rows have a `design`. */
const designColumns = scope => [
  ...keyColumns(row => scope.point(row.design)),
  ...shownScores(scope).map(figure => figureColumn(figure, row => figure.value(scope, row.design))),
  ...fitsColumns(row => scope.scores.get(row.design).fits),
];

function addWinners(parent, scope) {
  const section = addSection(parent, 'best', 'Best designs',
      `Time and energy, dynamic and static, are for ${PER}. Utilization is ${SCORES.utilization.definition}.`);
  if (scope.winners.length === 0) {
    add(section, 'p', {class: 'warning'}, DATA.search ? 'No design is within the limits and fits in memory.' : 'No design is within the limits.');
    return;
  }
  const wins = ({design}) => scope.winners.filter(winner => winner.design === design);
  const goal = {label: 'best in',
                value: row => wins(row).map(win => win.goal + (win.best_that_fits ? ', of those that fit' : '')).join('; ')};
  const searched = DATA.search ? [{label: DATA.search.column, value: row => row.objective, format: value => value.toPrecision(4)}] : [];
  addTable(section, [goal, ...searched, ...designColumns(scope)], scope.winners.filter(winner => wins(winner)[0] === winner));
}

/**
 * A scale that fits closely around the values, but is wide enough that no two ticks read the same.
 */
function frontScale(figure, values) {
  const {least, most, logarithmic} = spread(values);
  if (figure !== SCORES.VMEM) {
    return axis(figure.key, figure.show,
                logarithmic ? {type: 'logarithmic'} : {suggestedMin: 0.97 * least, suggestedMax: 1.03 * most});
  }
  const [low, high] = [Math.ceil(Math.log2(least)) - 1, Math.floor(Math.log2(most)) + 1];
  return axis(figure.key, format.size, {type: 'logarithmic', min: 2 ** low, max: 2 ** high});
}

function addFront(parent, scope, cost) {
  const front = scope.fronts[cost.key].map(design => scope.scores.get(design));
  const drawable = score => cost.show(score[cost.key]) !== 'unlimited';
  const scores = [...scope.scores.values()];
  const place = members => members.filter(drawable).map(score => ({x: score[cost.key], y: score.time, score}));
  const series = (label, members, style) =>
    ({label, clip: 8, ...style, backgroundColor: style.borderColor, data: place(members)});
  const crowded = scores.length > 500;
  const datasets = [
    series('front', front, {borderColor: COLORS.blue, showLine: true, stepped: 'after', borderWidth: 2, pointRadius: 5, pointStyle: 'rectRot', order: -2}),
    series('designs', scores, {borderColor: COLORS.grey, pointRadius: crowded ? 1 : 3}),
    ...faultDatasets(place(scores), crowded ? 3 : 7),
  ].filter(({data}) => data.length > 0);
  const scale = figure => frontScale(figure, scores.filter(drawable).map(score => score[figure.key]));
  const label = ({raw}) => [`${format.duration(raw.y)}, ${cost.show(raw.x)}`, ...describeDesign(scope, raw.score.design),
                            ...describeFaults(raw.score)];
  // A design can be in several datasets, and is described once.
  const filter = (item, i, items) => i < 6 && items.findIndex(other => other.raw.score === item.raw.score) === i;
  const box = add(parent, 'div', {}, el('h3', {}, `Time against ${cost.key}`));
  if (datasets.length > 0) {
    addChart(box, `time against ${cost.key}`, {
      type: 'scatter', data: {datasets},
      options: {
        scales: {x: scale(cost), y: scale(SCORES.time)},
        plugins: {legend: {labels: KEY_STYLE}, tooltip: {filter, callbacks: {label}}},
      },
    }, 300, scope.name);
  }
  if (!scores.every(drawable)) {
    add(box, 'p', {class: 'note'}, `Designs with unlimited ${cost.key} are not drawn.`);
  }
  return el('details', {}, el('summary', {}, `The front of time and ${cost.key}: ${counted(front.length, 'design')}`),
            addTable(el('div'), designColumns(scope), front));
}

function addFronts(parent, scope) {
  const section = addSection(parent, 'fronts', 'Pareto fronts',
      'Lower and further left is better. A design is on the front if no other beats it in one figure without losing in the other. ' +
      'Only designs that fit in memory and are within the limits compete.');
  if ([...scope.scores.values()].every(score => faultsOf(score).length > 0)) {
    add(section, 'p', {class: 'warning'}, 'Every design breaks a limit or does not fit in memory, so the fronts are empty.');
  }
  const charts = add(section, 'div', {class: 'columns'});
  section.append(...['area', 'power', 'energy', 'PEs', 'VMEM'].filter(key => key in scope.fronts)
      .map(key => addFront(charts, scope, SCORES[key])));
}

function addPoints(parent, chosen) {
  const section = addSection(parent, 'points', 'All points',
      'The rows of results.csv, for one step. Energy is dynamic and static together.' +
      (AXES.length > 0 ? ' To add another column, choose it as the figure above.' : ''));
  const designs = new Map(DATA.points.map((point, i) => [point, i % DESIGNS]));
  const energy = {...SCORES.energy, key: DATA.per_example ? 'energy per example' : 'energy',
                  ofPoint: point => SCORES.energy.value(SCOPES[point.workload], designs.get(point))};
  const figures = new Set([...['cycles', 'seconds', 'mxu_utilization'].map(metric), energy,
                           ...['area_mm2', 'watts', chosen.key].map(metric)]);
  figures.delete(undefined);
  addTable(section, [
    {label: 'workload', value: point => DATA.workloads[point.workload], long: anyLong(DATA.workloads)},
    ...keyColumns(point => point),
    ...[...figures].map(figure => figureColumn(figure, figure.ofPoint)),
    ...fitsColumns(point => point.fits),
    ...LIMIT_COLUMNS,
    ...FAILED > 0 ? [{label: 'error', value: point => point.error, long: true}] : [],
  ], DATA.points);
}

/**
 * The parts of the page. A part is redrawn only when a member of the view in its `reads` changes.
 */
const PARTS = [
  {reads: ['scope'], draw: (parent, {scope}) => scope.scores.size > 0 ? addWinners(parent, scope) :
    add(parent, 'p', {class: 'warning'}, 'No design ran, so there is none to compare.')},
  {reads: ['scope', 'figure', 'across', 'down', 'design'],
   draw: (parent, view) => view.across && view.scope.scores.size > 0 && addAxesSection(parent, view, changeView)},
  {reads: ['scope'], draw: (parent, {scope}) => Object.keys(scope.fronts).length > 0 && addFronts(parent, scope)},
  {reads: ['figure'], draw: (parent, {figure}) => addPoints(parent, figure)},
];
const VIEW = {};

function changeView(change) {
  const focused = document.activeElement?.name;
  const position = scrollY;
  Object.assign(VIEW, change);
  for (const part of PARTS.filter(({reads}) => reads.some(member => member in change))) {
    part.node ??= add(MAIN, 'div');
    part.node.querySelectorAll('canvas').forEach(canvas => Chart.getChart(canvas).destroy());
    part.node.replaceChildren();
    part.draw(part.node, VIEW);
  }
  document.getElementsByName(focused)[0]?.focus({preventScroll: true});
  scrollTo(scrollX, position);
}

add(MAIN, 'p', {}, DATA.description);
add(MAIN, 'p', {class: 'note'},
    `${counted(DATA.points.length, 'point')}: ${counted(DATA.workloads.length, 'workload')} × ${counted(DESIGNS, 'design')}`);
add(MAIN, 'p', {id: 'accuracy', class: 'note'}, DATA.accuracy);
if (DATA.search) {
  add(MAIN, 'p', {id: 'search', class: 'note'}, DATA.search.text);
}
if (DATA.fixed.length > 0) {
  add(MAIN, 'p', {id: 'fixed', class: 'note'}, `Held fixed: ${DATA.fixed.join('; ')}`);
}
DATA.limits.forEach(limit => add(MAIN, 'p', {class: 'note'}, `Limit: ${limit}`));
if (FAILED + TOO_LARGE > 0) {
  add(MAIN, 'p', {class: 'warning'},
      FAILED > 0 && `${counted(FAILED, 'point')} with an error, which the last table gives. `,
      TOO_LARGE > 0 && `${counted(TOO_LARGE, 'point')} too large for memory (*), timed as if there were room.`);
}
/** A search seeks one design for all workloads, so its page opens with their means. */
const FIRST_SCOPE = SCOPES.at(DATA.search ? -1 : 0);
add(MAIN, 'div', {class: 'controls'}, selector('Workload', SCOPES, FIRST_SCOPE, scope => scope.name, scope =>
  changeView(scope.isMean && METRICS.includes(VIEW.figure) ? {scope, figure: SCORES.time} : {scope})));
changeView({scope: FIRST_SCOPE, figure: metric(DATA.search?.column) ?? SCORES.time, across: AXES[0], down: AXES[1],
            design: FIRST_SCOPE.winners[0]?.design ?? 0});
