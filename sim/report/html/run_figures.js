// A run's data, and the names, colours and formats of its figures.
'use strict';

const RESULT = DATA.result;
const TOTAL = RESULT.total;
/** The name of the off-chip memory, and the unit of throughput: FLOP/s, or OP/s for integers. */
const MEMORY = DATA.memory_name;
const RATE = DATA.operations;

/** The layers. Each has its figures by dotted key, its position and its start time. */
const LAYERS = (() => {
  const columns = Object.entries(DATA.layers);
  let clock = 0;
  return DATA.layers.name.map((_, i) => {
    const layer = {position: i + 1, start: clock};
    columns.forEach(([key, column]) => { layer[key] = column[i]; });
    clock += layer.seconds;
    return layer;
  });
})();

const CAUSES = {
  useful: {label: 'Useful MACs', color: COLORS.blue},
  padding: {label: 'MXU padding', color: COLORS.sky},
  recomputation: {label: 'Recomputation', color: COLORS.black},
  fill_drain: {label: 'Fill and drain', color: COLORS.purple},
  vector: {label: 'Vector work', color: COLORS.green},
  on_chip: {label: 'On-chip memory', color: COLORS.yellow},
  memory: {label: 'Memory stalls', color: COLORS.orange},
  interconnect: {label: 'Interconnect', color: COLORS.vermilion},
  host: {label: 'Host', color: COLORS.brown},
  launch: {label: 'Launch', color: COLORS.grey},
};

const UNITS = {
  mxu: {label: 'MXU', color: COLORS.blue},
  vector: {label: 'Vector', color: COLORS.green},
  hbm: {label: MEMORY, color: COLORS.orange},
  on_chip: {label: 'On-chip', color: COLORS.purple},
  link: {label: 'Link', color: COLORS.vermilion},
  host: {label: 'Host', color: COLORS.brown},
};

const share = (part, whole) => whole > 0 ? Number(part) / Number(whole) : 0;
const flops = value => format.si(value, RATE);
const words = key => key.replaceAll('_', ' ');
const traffic = cost => Number(cost.hbm_read_bytes) + Number(cost.hbm_write_bytes);
const largest = (rows, key, count) =>
  rows.filter(row => row[key] > 0).sort((a, b) => Number(b[key]) - Number(a[key])).slice(0, count);

/** A layer's cycles for a key of CAUSES. */
const layerCycles = (layer, cause) => Number(layer[`breakdown.${cause}`] ?? layer[cause]);

const UNIT_FORMATS = {
  's': format.duration,
  'J': format.energy,
  'W': format.power,
  '0 to 1': format.percent,
  'FLOP/s': flops,
  'bytes': bytes => bytes >= 2 ** 60 ? 'unlimited' : format.size(bytes),
  'bytes/s': value => format.si(value, 'B/s'),
};

/** Formats a figure according to its unit in the glossary. */
function show(value, unit) {
  if (typeof value === 'boolean') {
    return value ? 'yes' : 'no';
  }
  if (typeof value === 'string') {
    return value;
  }
  const whole = typeof value === 'bigint' || Number.isInteger(value);
  return (UNIT_FORMATS[unit] ?? (whole ? format.count : format.real))(value);
}

for (const entry of Object.values(DATA.glossary).flatMap(Object.values)) {
  entry.text = entry.text.replaceAll('HBM', MEMORY);
}

const help = (group, key) => DATA.glossary[group][key].text.replaceAll('`', '');
const counted = (count, noun) => `${format.count(count)} ${noun}${count === 1 ? '' : 's'}`;
const sum = (rows, get) => rows.reduce((total, row) => total + Number(get(row)), 0);
const timeShareColumn = (label, key) =>
  ({label, value: row => share(row[key], TOTAL.cycles), format: format.percent,
    help: 'of the cycles of the whole run'});

/** A table's column for a figure in the glossary. Hovering gives every digit. */
function figureColumn(label, group, key, more = {}) {
  const {unit} = DATA.glossary[group][key];
  return {label, value: row => row[key], help: help(group, key),
          format: value => el('span', {title: printable(value)}, show(value, unit)), ...more};
}

/** A glossary definition, with the `keys` in it set as code. */
const definition = text =>
  text.split('`').map((part, i) => i % 2 === 1 ? el('code', {}, part) : part);

const NAME_COLUMN = figureColumn('Layer', 'layer', 'name', {long: true, format: breakable});
const SHAPES_COLUMN = figureColumn('Shapes', 'layer', 'shapes', {long: true, format: String});

/** The layers that the reader has chosen, which the charts mark. */
const CHOSEN = {layers: [], charts: []};
