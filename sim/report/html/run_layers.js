// The tables of groups and layers, and the layer that the reader has selected.
'use strict';

const totalShare = rows => format.percent(share(sum(rows, row => row.cycles), TOTAL.cycles));
const meanUtilization = rows =>
  share(sum(rows, row => row.mxu_utilization * Number(row.cycles)), sum(rows, row => row.cycles));

const GROUPS = (() => {
  const members = new Map();
  LAYERS.forEach(layer => (members.get(layer.group) ?? members.set(layer.group, []).get(layer.group)).push(layer));
  return [...members].map(([name, layers]) => ({
    name, layers, cycles: sum(layers, layer => layer.cycles), seconds: sum(layers, layer => layer.seconds),
    mxu_utilization: meanUtilization(layers),
  }));
})();

/** For each PE of an array, the share of the cycles with operands in which it does useful work. */
function peUse(layer) {
  const {rows, cols} = RESULT.chip.mxu;
  const part = (extent, side, at) => (Math.floor(extent / side) + (at < extent % side)) / Math.ceil(extent / side);
  const [tall, wide, groups] = [layer.tile_rows, layer.tile_cols, layer.tile_groups].map(Number);
  const shape = (row, col) =>
    groups > 1 && Math.floor(row * groups / tall) !== Math.floor(col * groups / wide) ? 0 :
      part(tall, rows, row) * part(wide, cols, col);
  // Other losses, such as a padded batch or an idle array, are spread evenly over the PEs.
  const mean = tall / (rows * Math.ceil(tall / rows)) * wide / (cols * Math.ceil(wide / cols)) / groups;
  const scale = Math.min(1, layer.mapping_efficiency / mean);
  return (row, col) => scale * shape(row, col);
}

const IDLE_COLOR = [238, 240, 242];
const BUSY_COLOR = [0, 84, 140];

function drawArray(parent, layer) {
  const {rows, cols} = RESULT.chip.mxu;
  const [height, width] = [rows, cols].map(side => Math.min(side, 256));
  const use = peUse(layer);
  const image = new ImageData(width, height);
  for (let at = 0; at < width * height; ++at) {
    const value = use(Math.floor(Math.floor(at / width) * rows / height), Math.floor(at % width * cols / width));
    image.data.set([...IDLE_COLOR.map((idle, i) => idle + (BUSY_COLOR[i] - idle) * value), 255], 4 * at);
  }
  const canvas = el('canvas', {width, height});
  canvas.getContext('2d').putImageData(image, 0, 0);
  const text = `Its usual tile lays ${format.count(layer.tile_rows)} along the ${rows} rows and ` +
    `${format.count(layer.tile_cols)} along the ${cols} columns` +
    (layer.tile_groups > 1 ? `, as ${layer.tile_groups} groups on the diagonal` : '') +
    `. ${format.percent(layer.mapping_efficiency)} of the products are useful.`;
  add(parent, 'p', {class: 'note'}, text);
  add(parent, 'img', {class: 'pe-map', src: canvas.toDataURL(), alt: text,
                      style: `aspect-ratio: ${Math.min(4, Math.max(0.7, cols / rows))}`});
  add(parent, 'div', {class: 'controls note'}, 'Only padding',
      el('span', {class: 'ramp', style: `background: linear-gradient(to right, rgb(${IDLE_COLOR}), rgb(${BUSY_COLOR}))`}),
      'Always useful');
}

/** Marks the layers on the charts, and draws how the costliest of them uses the array. */
function chooseLayers(layers) {
  CHOSEN.layers = layers;
  CHOSEN.charts.forEach(chart => chart.draw());
  const layer = layers.reduce((a, b) => b.cycles > a.cycles ? b : a);
  const panel = document.querySelector('#array > div');
  panel.replaceChildren(el('h3', {}, breakable(layer.name)),
      el('p', {class: 'note'}, `${layer.shapes}; tiling: ${layer.tiling}`));
  if (layer.tile_rows > 0) {
    drawArray(panel, layer);
  } else {
    add(panel, 'p', {}, layer.mapping_efficiency > 0 ?
      `This kernel has several products, of which ${format.percent(layer.mapping_efficiency)} are useful.` :
      'This layer does no useful work on the MXUs.');
  }
  if (!(layer.macs > 0 && traffic(layer) > 0)) {
    add(panel, 'p', {class: 'note'}, `Having no MACs or no ${MEMORY} traffic, it is not on the roofline.`);
  }
  return layer;
}

function addGroups(parent) {
  const section = addSection(parent, 'groups', 'Costliest groups',
                             'Layers added up by their place in the model. Choose one to list and mark its layers.');
  addTable(section, [
    {label: 'Group', value: group => group.name, long: true}, timeShareColumn('Share', 'cycles'),
    {label: 'Time', value: group => group.seconds, format: format.duration},
    {label: 'MXU util.', value: group => group.mxu_utilization, format: format.percent},
    {label: 'Layers', value: group => group.layers.length},
  ], GROUPS, {sortBy: 1, pageSize: 8, choose(group) {
    const table = document.querySelector('#layers > div');
    table.filterBy(group.name, group.layers);
    table.mark(chooseLayers(group.layers));
  }});
}

function addLayers() {
  const section = addSection(MAIN, 'layers', 'Layers',
      'Choose a row to see it on the MXU, the roofline and the timeline. Hover for definitions and every digit.');
  const total = get => rows => format.count(rows.reduce((all, row) => all + BigInt(get(row)), 0n));
  return addTable(section, [
    {label: '#', value: layer => layer.position},
    {...NAME_COLUMN, total: rows => `Total of ${counted(rows.length, 'layer')}`},
    figureColumn('Cycles', 'cost', 'cycles', {total: total(row => row.cycles)}),
    {...timeShareColumn('Share', 'cycles'), total: totalShare},
    figureColumn('MXU util.', 'cost', 'mxu_utilization', {total: rows => format.percent(meanUtilization(rows))}),
    figureColumn('Bound by', 'cost', 'bound', {format: unit => unit === 'hbm' ? MEMORY.toLowerCase() : unit}),
    figureColumn('MACs', 'cost', 'macs', {total: total(row => row.macs), minor: true}),
    {label: `${MEMORY} traffic`, value: traffic, format: format.size, help: 'bytes read and written',
     total: rows => format.size(sum(rows, traffic))},
    figureColumn('Op', 'layer', 'op'), ...RESULT.training ? [figureColumn('Phase', 'layer', 'phase')] : [],
    SHAPES_COLUMN,
  ], LAYERS, {sortBy: 2, pageSize: 10, keywords: layer => layer.group, choose: layer => chooseLayers([layer])});
}
