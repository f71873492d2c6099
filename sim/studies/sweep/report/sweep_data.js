// A sweep's data, as its page reads it: scopes, figures and axes.
'use strict';

const DESIGNS = DATA.points.length / DATA.workloads.length;
const PER = DATA.per_example ? 'one example' : 'one step';

/** The texts of the limits that any of the points breaks. */
const brokenLimits = points => DATA.limits.filter((_, limit) => points.some(point => point.broken?.includes(limit)));

/**
 * A scope is one workload, or the means across all. Its `scores` has an entry for each design that
 * ran.
 */
const SCOPES = DATA.scopes.map((scope, workload) => {
  const isMean = workload === DATA.workloads.length;
  const members = isMean ? [...DATA.workloads.keys()] : [workload];
  const points = design => members.map(member => DATA.points[member * DESIGNS + design]);
  return {
    ...scope, isMean,
    point: design => DATA.points[members[0] * DESIGNS + design],
    scores: new Map(scope.scores.map(([design, time, utilization, energy, area, power, PEs, VMEM, fits]) =>
      [design, {design, time, utilization, energy, area, power, PEs, VMEM, fits, broken: brokenLimits(points(design))}])),
  };
});

/** The faults that keep a design off the Pareto fronts, each with its sign in text and its marker on charts. */
const FAULTS = [
  {label: 'breaks a limit', sign: '\u2020', applies: score => score.broken.length > 0,
   marker: {pointStyle: 'crossRot', borderColor: COLORS.black}},
  {label: 'does not fit in memory', sign: '*', applies: score => !score.fits,
   marker: {pointStyle: 'circle', borderColor: COLORS.vermilion}},
];

/** The keys of a chart's legend: small markers, in the order of the datasets. */
const KEY_STYLE = {usePointStyle: true, boxWidth: 8, boxHeight: 8, sort: (a, b) => a.datasetIndex - b.datasetIndex};

const faultsOf = score => FAULTS.filter(fault => fault.applies(score));

const describeFaults = score =>
  [...score.broken.map(limit => printable(`breaks the limit: ${limit}`)), ...score.fits ? [] : ['does not fit in memory']];

/** A Chart.js dataset for each fault, which marks those of the points {x, y, score} that have it. */
const faultDatasets = (points, radius) => FAULTS.map(({label, applies, marker}) => ({
  label, ...marker, isFault: true, data: points.filter(point => applies(point.score)), order: -1, clip: 12,
  showLine: false, backgroundColor: 'transparent', borderWidth: 1.5, pointRadius: radius, pointHoverRadius: radius,
})).filter(({data}) => data.length > 0);

const formatVmem = bytes => bytes >= DATA.unlimited_bytes ? 'unlimited' : format.size(bytes);

/** The figures by which designs are compared. A value is undefined where the design did not run. */
const SCORES = Object.fromEntries([
  ['time', format.duration, `the time of ${PER}, on one device`],
  ['utilization', format.percent, 'useful MACs over the most that the MXUs could do in that time'],
  ['energy', format.energy, `the estimated energy, dynamic and static, for ${PER}`],
  ['area', format.area, 'the estimated area of one device'],
  ['power', format.power, 'the estimated energy divided by the time; across workloads, the highest'],
  ['PEs', format.count, 'the number of processing elements in all MXUs'],
  ['VMEM', formatVmem, 'the capacity of the on-chip memory'],
].map(([key, show, definition]) =>
  [key, {key, show, definition, value: (scope, design) => scope.scores.get(design)?.[key]}]));

const UNIT_FORMATS = {
  'cycles': format.count, 's': format.duration, 'J': format.energy, 'W': format.power, 'mm2': format.area,
  '0 to 1': format.percent, 'bytes': format.size, 'bytes/s': value => format.si(value, 'B/s'),
};

/** The page shows one energy, SCORES.energy, in place of these columns of results.csv. */
const ENERGY_COLUMNS = ['energy_joules', 'static_energy_joules', 'total_energy_joules'];

/** The columns of results.csv that the page shows under the name that the summary gives them. */
const METRIC_LABELS = {'breakdown.matrix': 'mxu (breakdown.matrix)'};

/** The numeric columns of results.csv. */
const METRICS = DATA.metrics.map(({key, unit, definition}, i) => ({
  key: METRIC_LABELS[key] ?? key, unit, definition: `${definition.replaceAll('`', '')} (${unit})`,
  show: UNIT_FORMATS[unit] ?? (value => Number.isInteger(value) && value < 1e4 ? format.count(value) : format.si(value)),
  ofPoint: point => point.figures?.[i] ?? undefined,
  value: (scope, design) => scope.point(design).figures?.[i] ?? undefined,
})).filter(metric => metric.unit && !ENERGY_COLUMNS.includes(metric.key));

const UNIT_SIZES = {k: 1e3, K: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40,
                    m: 1e-3, u: 1e-6, n: 1e-9, p: 1e-12};

/**
 * The value of a quantity, so that "512 KiB" sorts before "4 MiB". NaN if the text is not a
 * quantity.
 */
function quantity(text) {
  const [, number, prefix] = /^([\d.]+(?:e[+-]?\d+)?) *(?:([KMGT]i|[kKMGTmunp])?(?:B|B\/s|Hz|s|J))?$/.exec(text) ?? [];
  return text === 'unlimited' ? Infinity : number * (UNIT_SIZES[prefix] ?? 1);
}

/** Whether the steps have an order: each key is a quantity that only rises, or only falls. */
function isOrdered(keys, steps, stride) {
  return keys.every(key => {
    const sizes = Array.from({length: steps}, (_, step) => quantity(DATA.points[step * stride].values[key]));
    return [1, -1].some(sign => sizes.every((size, i) => sign * size >= sign * (sizes[i - 1] ?? size)));
  });
}

/**
 * The axes, of which the last varies fastest. An axis with one step is not drawn or offered as a
 * choice.
 */
const AXES = DATA.axes.map(({keys, steps}, i) => {
  const stride = DATA.axes.slice(i + 1).reduce((product, later) => product * later.steps, 1);
  return {
    name: printable(keys.map(key => DATA.keys[key]).join(', ')),
    steps: Array.from({length: steps}, (_, step) => step),
    isOrdered: isOrdered(keys, steps, stride),
    stepOf: design => Math.floor(design / stride) % steps,
    /** The design that differs from this one only in being at `step`. */
    move(design, step) { return design + (step - this.stepOf(design)) * stride; },
    label(scope, design, step) {
      const {values} = scope.point(this.move(design, step));
      return printable(keys.map(key => values[key] || '-').join(', '));
    },
  };
}).filter(({steps}) => steps.length > 1);

const describeDesign = (scope, design) =>
  DATA.keys.map((key, i) => printable(`${key} = ${scope.point(design).values[i] || '-'}`));

/** A labelled selector of `options`, each shown as `name(option)`. */
function selector(label, options, chosen, name, choose) {
  const select = el('select', {name: label, onchange: () => choose(options[select.selectedIndex])},
                    options.map(option => el('option', {}, elide(name(option), 60))));
  select.selectedIndex = options.indexOf(chosen);
  return el('label', {}, el('span', {class: 'note'}, label), select);
}
