// The sections of a run's report, in order.
'use strict';

function addHeadline() {
  const {chip, memory} = RESULT;
  add(MAIN, 'p', {id: 'limit'}, el('strong', {}, RESULT.limited_by));
  add(MAIN, 'p', {id: 'what-ran', class: 'note'}, DATA.what_ran, `; ${chip.clock}`,
      RESULT.devices > 1 && `; ${format.count(RESULT.devices)} devices, ${RESULT.mesh}. Figures are for one device ` +
        'unless they say otherwise');
  add(MAIN, 'p', {id: 'accuracy', class: 'note'}, DATA.accuracy);
  if (DATA.to_fit) {
    add(MAIN, 'p', {id: 'to-fit', class: 'note'}, DATA.to_fit);
  }
  RESULT.warnings.forEach(warning => add(MAIN, 'p', {class: 'warning'}, `Warning: ${warning}`));

  const card = (label, key, note) => ({label, note, help: help('cost', key),
                                       value: show(TOTAL[key], DATA.glossary.cost[key].unit)});
  const bandwidth = RESULT.peak_hbm_bytes_per_second;
  const rate = rates => rates.tokens_per_second > 0 ? `${format.real(rates.tokens_per_second)} tokens/s` :
    `${format.real(rates.examples_per_second)} examples/s`;
  const isPod = RESULT.devices > 1;
  const job = RESULT.schedule;
  const peak = {label: 'Peak memory', value: format.size(memory.peak_bytes), help: help('memory', 'peak_bytes'),
                note: `${memory.verdict}; ${MEMORY} ${show(memory.capacity_bytes, 'bytes')}`};
  if (!memory.fits) {
    addCards(MAIN, [peak, card('Time, if it fitted', 'seconds', 'every figure below is as if it did')]).id = 'headline';
    return;
  }
  addCards(MAIN, [
    card('Time', 'seconds', rate(RESULT) + (RESULT.replicas > 1 ? ' on each replica' : '')),
    isPod && {label: `All ${format.count(RESULT.devices)} devices`, value: rate(RESULT.slice),
              note: `${flops(RESULT.slice.flops_per_second)}; MFU ${format.percent(RESULT.mfu)}`},
    job?.total_seconds != null && {label: 'Time to finish', value: format.duration(job.total_seconds),
                                   help: help('schedule', 'total_seconds'),
                                   note: `${format.real(job.device_hours)} device-hours`},
    card(isPod ? 'Throughput of one device' : 'Throughput', 'flops_per_second', `peak ${flops(RESULT.peak_flops_per_second)}`),
    card('MXU utilization', 'mxu_utilization',
         `busy ${format.percent(share(TOTAL.busy.mxu, TOTAL.cycles))} of the time`),
    card(`${MEMORY} bandwidth`, 'hbm_bytes_per_second',
         bandwidth > 0 ? `peak ${format.si(bandwidth, 'B/s')}` : 'memory is ideal'),
    peak,
    card('Power', 'watts', `on about ${format.area(RESULT.area.total_mm2)}`),
  ].filter(Boolean)).id = 'headline';
}

function addWaterfall(parent) {
  const section = addSection(parent, 'waterfall', 'From peak to achieved throughput',
    `Shares of the ${format.count(TOTAL.cycles)} cycles. The program was run again with one more part made ideal ` +
    'each time, from the links up to fill and drain, and each loss is what its step saved.');
  drawWaterfall(section);
  const elsewhere = TOTAL.flops_per_second - RESULT.peak_flops_per_second * TOTAL.mxu_utilization;
  if (elsewhere > TOTAL.flops_per_second / 1000) {
    add(section, 'p', {class: 'note'}, `MACs on the vector unit add ${flops(elsewhere)} to the throughput.`);
  }
}

/** Divides the memory stalls, and fill and drain. */
function addStalls() {
  const {awaiting, reason} = TOTAL.memory_stalls;
  const ofRun = cycles => `${format.percent(share(cycles, TOTAL.cycles))} of the run`;
  const section = addSection(MAIN, 'stalls', 'What the stalls wait for',
    `Memory stalls take ${ofRun(TOTAL.breakdown.memory)}: latency ` +
    `${format.percent(share(reason.latency, TOTAL.cycles))} and bandwidth ` +
    `${format.percent(share(reason.bandwidth, TOTAL.cycles))}. Fill and drain take ${ofRun(TOTAL.breakdown.fill_drain)}.`);
  const columns = add(section, 'div', {class: 'columns'});
  for (const [title, parts, whole] of [['Share of the memory stalls', awaiting, TOTAL.breakdown.memory],
                                       ['Share of fill and drain', TOTAL.array_stalls, TOTAL.breakdown.fill_drain]]) {
    if (whole > 0) {
      addParts(columns, title, parts, whole, ofRun);
    }
  }
}

function addCollectives() {
  const time = cycles => format.duration(TOTAL.seconds * share(cycles, TOTAL.cycles));
  addTable(addSection(MAIN, 'collectives', 'Collectives',
    `The links cost ${format.percent(share(TOTAL.breakdown.interconnect, TOTAL.cycles))} of the run. ` +
    `The rest of their busy time is hidden, or is a wait for ${MEMORY} that counts among the memory stalls.`), [
    figureColumn('Kind', 'collectives', 'kind'), figureColumn('Axis', 'collectives', 'axis'),
    figureColumn('Count', 'collectives', 'count'), figureColumn('Sent', 'collectives', 'bytes', {format: bytes => format.si(bytes, 'B')}),
    figureColumn('Busy', 'collectives', 'busy_cycles', {format: time}),
    figureColumn('Exposed', 'collectives', 'exposed_cycles', {format: time}),
    timeShareColumn('Of the run', 'exposed_cycles'),
  ], RESULT.collectives);
}

function addSchedule() {
  const job = RESULT.schedule;
  const cards = [
    ['Time to finish', 'total_seconds'], ['One epoch', 'epoch_seconds'], ['Steps in an epoch', 'steps_per_epoch'],
    ['Global batch', 'global_batch'], ['Device-hours', 'device_hours'], ['Cost', 'cost'],
    ['Input needed, examples/s', 'needed_input_rate'], ['Input is the limit', 'input_bound'],
  ].filter(([, key]) => job[key] != null && (key !== 'input_bound' || job.input_rate != null));
  addCards(addSection(MAIN, 'schedule', 'Time to finish'), cards.map(([label, key]) =>
    ({label, value: show(job[key], DATA.glossary.schedule[key].unit), help: help('schedule', key)})));
}

function addRoofline(parent) {
  const layers = rooflineLayers();
  const absent = LAYERS.length - layers.length;
  const section = addSection(parent, 'roofline', 'Roofline',
    'A point is a layer, larger if it takes longer, and marked by the unit that limits it.' +
    (absent > 0 ? ` Left out, having no MACs or no traffic: ${counted(absent, 'layer')}.` : ''));
  if (layers.length > 0) {
    drawRoofline(section, layers);
  }
}

function addAdvice() {
  addTable(addSection(MAIN, 'advice', 'What would help',
                      'Each change was simulated alone. The speed-up is in examples a second.'), [
    {label: 'Change', value: row => row.change, long: true},
    {label: 'Speed-up', value: row => row.speedup, format: value => `${value.toFixed(2)}\u00d7`},
    {label: `Fits in ${MEMORY}`, value: row => show(row.fits)},
    {label: 'Flags', value: row => [row.flags].flat().join(' '), format: flags => el('code', {}, flags), long: true},
  ], RESULT.advice);
}

function addCauses() {
  const section = addSection(MAIN, 'causes', 'Time by cause',
                             "Layers in the order in which they run: their cycles, then each cause's share.");
  const back = add(section, 'button', {onclick: () => draw(LAYERS)}, 'Show all layers');
  const hint = add(section, 'p', {class: 'note'}, 'Click a bar to see its layers.');
  const holder = add(section, 'div');
  let charts = [];
  function draw(layers) {
    const size = Math.ceil(layers.length / Math.max(50, holder.clientWidth / 4));
    charts.forEach(chart => chart.destroy());
    holder.replaceChildren();
    back.hidden = layers === LAYERS;
    hint.hidden = size === 1;
    // Chart.js is still handling the click, so the chart must outlive it.
    const zoom = group => setTimeout(draw, 0, group);
    charts = [false, true].map(asShares => drawCauses(holder, layers, {size, asShares, zoom}));
  }
  draw(LAYERS);
}

function addPadding() {
  const layers = largest(LAYERS, 'padding', 5);
  if (layers.length > 0) {
    addTable(addSection(MAIN, 'padding', 'Layers that lose most to padding',
                        'Their shapes leave PEs without useful work while operands enter the MXUs.'), [
      NAME_COLUMN, figureColumn('Cycles lost', 'waterfall', 'padding'),
      timeShareColumn('Of the run', 'padding'),
      figureColumn('Mapping efficiency', 'cost', 'mapping_efficiency'), SHAPES_COLUMN,
    ], layers);
  }
}

function addPhases() {
  addTable(addSection(MAIN, 'phases', 'Phases of the training step'), [
    {label: 'Phase', value: row => row.phase}, figureColumn('Time', 'cost', 'seconds'),
    timeShareColumn('Share', 'cycles'), figureColumn('Throughput', 'cost', 'flops_per_second'),
    figureColumn('MXU utilization', 'cost', 'mxu_utilization'),
    figureColumn(`${MEMORY} bandwidth`, 'cost', 'hbm_bytes_per_second'), figureColumn('Bound by', 'cost', 'bound'),
  ], Object.entries(RESULT.phases).map(([phase, cost]) => ({phase, ...cost})).filter(row => row.cycles > 0));
}

/** Adds a group of the glossary. With `source`, each definition has the run's value beside it. */
function addFigures(parent, group, source) {
  const values = Object.fromEntries(flatten(source ?? {}));
  const rows = Object.entries(DATA.glossary[group]).map(([key, entry]) => ({key, ...entry}))
      .filter(row => !source || values[row.key] != null);
  const valueOf = row => el('span', {title: printable(values[row.key])},
    show(values[row.key], row.unit), row.unit in UNIT_FORMATS ? '' : ` ${row.unit}`.trimEnd());
  addTable(parent, [
    {label: 'Figure', value: row => row.key, format: key => el('code', {}, key), long: true},
    source ? {label: 'Value', value: row => values[row.key], format: (_, row) => valueOf(row)} :
      {label: 'Unit', value: row => row.unit},
    {label: 'Definition', value: row => row.text, format: definition, long: true},
  ], rows, {pageSize: rows.length});
}

function addMemory() {
  const {memory} = RESULT;
  const section = addSection(MAIN, 'memory', 'Memory',
    `${MEMORY} holds ${format.size(memory.peak_bytes)} at the peak, in ${memory.peak_layer}. ` +
    `Without padding the same tensors would take ${format.size(memory.unpadded_bytes)}.`);
  const columns = add(section, 'div', {class: 'columns'});
  drawMemory(columns);
  addParts(columns, 'Share of the peak', memory.by_category, memory.peak_bytes, format.size);
  add(section, 'h3', {}, 'Largest tensors at the peak');
  addTable(section, [
    figureColumn('Tensor', 'tensor', 'name', {long: true, format: breakable}), figureColumn('Size', 'tensor', 'bytes'),
    figureColumn('Unpadded', 'tensor', 'unpadded_bytes'),
    figureColumn('Category', 'tensor', 'category', {format: words}),
    figureColumn('Layer', 'tensor', 'layer', {long: true, format: breakable}), figureColumn('Shape', 'tensor', 'shape', {long: true}),
  ], memory.largest_tensors);
}

function addEnergy() {
  const section = addSection(MAIN, 'energy', 'Energy',
                             `${format.energy(TOTAL.energy_joules)}: ${help('cost', 'energy_joules')}.`);
  const columns = add(section, 'div', {class: 'columns'});
  addParts(columns, 'Share of the energy', TOTAL.energy, TOTAL.energy_joules, format.energy);
  addTable(columns, [NAME_COLUMN, figureColumn('Energy', 'cost', 'energy_joules'),
                     figureColumn(`T${RATE}/W`, 'cost', 'tflops_per_watt')], largest(LAYERS, 'energy_joules', 5));
}

function addDie() {
  const section = addSection(MAIN, 'die', 'Area and static power',
    `A first-order estimate. Static power adds ${format.energy(TOTAL.static_energy_joules)} to the energy above.`);
  const columns = add(section, 'div', {class: 'columns'});
  for (const [title, figures, key, unit] of [['Share of the area', RESULT.area, '_mm2', 'mm2'],
                                             ['Share of the static power', RESULT.static_power, '_watts', 'W']]) {
    const {[`total${key}`]: total, ...parts} = figures;
    const named = Object.entries(parts).map(([part, value]) => [part.slice(0, -key.length), value]);
    addParts(columns, title, Object.fromEntries(named), total, value => `${value.toPrecision(3)} ${unit}`);
  }
}

const addFold = (parent, heading) => add(parent, 'details', {}, el('summary', {}, heading));

function addDefinitions() {
  const section = addSection(MAIN, 'definitions', 'Every figure, defined', 'Under its key in result.json.');
  for (const [heading, group, source] of [
    ['The waterfall', 'waterfall', RESULT.waterfall], ['The run', 'run', RESULT],
    ['Cost, of the whole run', 'cost', TOTAL], ['Memory', 'memory', RESULT.memory],
    ['The die', 'die', RESULT], ['A layer', 'layer'], ['A tensor', 'tensor'],
    ...RESULT.collectives.length > 0 ? [['Collectives', 'collectives']] : [],
    ...RESULT.schedule ? [['The schedule', 'schedule', RESULT.schedule]] : [],
  ]) {
    addFigures(addFold(section, heading), group, source);
  }
  section.querySelector('details').open = true;
}

function addConfiguration() {
  const section = addSection(MAIN, 'configuration', 'Configuration', 'Enough to repeat the run.');
  for (const [heading, settings] of [['Options', {...RESULT.options, ...RESULT.chosen}], ['Chip', RESULT.chip]]) {
    const rows = flatten(settings);
    addTable(addFold(section, heading), [
      {label: 'Key', value: ([key]) => key, format: key => el('code', {}, key), long: true},
      {label: 'Value', value: ([, value]) => String(value), long: true},
    ], rows, {pageSize: rows.length});
  }
  section.querySelector('details').open = true;
}

addHeadline();
// Both sections are created before either chart measures its width.
const addPair = () => add(MAIN, 'div', {class: 'columns'}, el('div'), el('div')).children;
const [groups, waterfall] = addPair();
addGroups(groups);
addWaterfall(waterfall);
const layerTable = addLayers();
const [array, roofline] = addPair();
add(addSection(array, 'array', 'The chosen layer on the MXU'), 'div');
addRoofline(roofline);
if (RESULT.timeline?.busy.mxu.length > 0) {
  drawTimeline(addSection(MAIN, 'timeline', 'Timeline of units',
    `The share of each ${counted(RESULT.timeline.cycles_per_bin, 'cycle')} in which a unit is busy. ` +
    'Units work at the same time.'));
}
layerTable.mark(chooseLayers([LAYERS.reduce((a, b) => b.cycles > a.cycles ? b : a)]));
if (RESULT.advice?.length > 0) {
  addAdvice();
}
addCauses();
if (TOTAL.breakdown.memory > 0 || TOTAL.breakdown.fill_drain > 0) {
  addStalls();
}
if (RESULT.collectives.length > 0) {
  addCollectives();
}
if (RESULT.training) {
  addPhases();
}
if (RESULT.schedule && RESULT.memory.fits) {
  addSchedule();
}
addPadding();
addMemory();
addEnergy();
addDie();
addDefinitions();
addConfiguration();
