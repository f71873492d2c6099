// The page of `tpusim validate`. DATA is what --json prints.
'use strict';

const ROWS = DATA.files.flatMap(({file, rows}) => rows.map(row => ({file, ...row})));
const time = microseconds => format.duration(microseconds / 1e6);
const signed = share => `${share < 0 ? '' : '+'}${(100 * share).toFixed(1)}%`;
const use = row => row.calibration ? 'calibration' : 'held out';

const FIGURES = [
  {key: 'rows', label: 'Rows', format: format.count, help: 'That were simulated'},
  {key: 'mean', label: 'Mean error', format: format.percent, help: '|simulated / measured - 1|'},
  {key: 'median', label: 'Median error', format: format.percent, help: 'Half the rows are closer'},
  {key: 'worst', label: 'Worst error', format: format.percent, help: 'Of any one row'},
  {key: 'bias', label: 'Bias', format: signed, help: 'Above 0, the simulation is slower'},
];

function addPlot() {
  const times = ROWS.flatMap(row => [row.microseconds, row.simulated_microseconds])
      .filter(value => value > 0);
  const min = times.reduce((a, b) => Math.min(a, b)) / 1.5;
  const max = times.reduce((a, b) => Math.max(a, b)) * 1.5;
  const scale = title => axis(title, time, {type: 'logarithmic', min, max});
  // A yellow outline is too faint on white.
  const colors = PALETTE.filter(color => color !== COLORS.yellow);
  const datasets = DATA.files.map(({file, rows}, i) => ({
    label: elide(file, 40),
    data: rows.map(row => ({x: row.microseconds, y: row.simulated_microseconds, row})),
    ...CLOSED_MARKERS[i % CLOSED_MARKERS.length],
    borderColor: colors[i % colors.length],
    backgroundColor: rows.map(row => row.calibration ? 'transparent' : `${colors[i % colors.length]}bb`),
    pointRadius: rows.length > 200 ? 3 : 5,
  }));
  datasets.push({
    label: 'No error', data: [{x: min, y: min}, {x: max, y: max}], showLine: true,
    borderColor: COLORS.grey, borderWidth: 1, pointRadius: 0, pointStyle: 'line',
  });
  const tooltip = {
    filter: item => item.raw.row,
    callbacks: {label: ({raw: {row}}) => `${elide(row.workload, 50)}: ${signed(row.error)}, ${use(row)}`},
  };
  // Chart.js would draw a file's key hollow if its first row is a calibration row.
  const generateLabels = chart => Chart.defaults.plugins.legend.labels.generateLabels(chart)
      .map(key => ({...key, fillStyle: key.strokeStyle}));
  const legend = {labels: {usePointStyle: true, generateLabels},
                  title: {display: true, text: 'Hollow: calibration rows. Filled: held-out rows.'}};
  const section = addSection(MAIN, 'plot', 'Times', 'Above the line, the simulation is slower than the chip.');
  addChart(section, 'Simulated against measured time', {
    type: 'scatter',
    data: {datasets},
    options: {
      scales: {x: scale('Measured'), y: scale('Simulated')},
      plugins: {tooltip, legend},
    },
  }, 520, DATA.files.length > 3 ? `${DATA.files.length} files` : DATA.files.map(({file}) => file).join(', '));
}

add(MAIN, 'p', {class: 'note'}, `On ${DATA.row_set} rows.`);
if (DATA.set.length > 0) {
  add(MAIN, 'p', {class: 'warning'}, `Every chip is changed by --set ${DATA.set.join(' --set ')}`);
}
addCards(MAIN, FIGURES.map(figure =>
  ({label: figure.label, value: figure.format(DATA.overall[figure.key]), note: figure.help})));
DATA.warnings.forEach(warning => add(MAIN, 'p', {class: 'warning'}, warning));
addPlot();
addTable(addSection(MAIN, 'files', 'Files'), [
  {label: 'File', value: table => table.file, long: true},
  ...FIGURES.map(figure => ({...figure, value: table => table.errors[figure.key]})),
], DATA.files);
addTable(addSection(MAIN, 'rows', 'Rows'), [
  {label: 'Error', value: row => Math.abs(row.error), format: (_, row) => signed(row.error)},
  {label: 'Workload', value: row => row.workload, long: true},
  {label: 'Measured', value: row => row.microseconds, format: time},
  {label: 'Simulated', value: row => row.simulated_microseconds, format: time},
  {label: 'Use', value: use},
  {label: 'Chip', value: row => row.chip},
  {label: 'Options', value: row => row.options, long: true},
  {label: 'Row', value: row => `${row.file}:${row.line}`, long: true, minor: true},
], ROWS, {sortBy: 0});
