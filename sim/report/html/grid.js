// Steps through the recorded registers of the PE grids. Nothing is simulated here.
'use strict';

const SUMS_STAY = DATA.dataflow === 'output';
const BITS = DATA.control_bits;
const PLAY_MILLISECONDS = 600;

/** The registers of a PE in the order shown, each as its name, its label and its meaning. */
const REGISTERS = SUMS_STAY ? [
  ['held', 'sum', 'the held register: the sum that stays in this PE'],
  ['shadow', 'shadow', "the last finished sum, until it drains on the column's bus"],
  ['eastbound', 'pass →', 'the operand that is passing east'],
  ['southbound', 'pass ↓', 'the operand that is passing south'],
] : [
  ['held', 'held', 'the operand that stays in this PE'],
  ['shadow', 'shadow', "the next operand to stay, loaded from the column's bus"],
  ['eastbound', 'pass →', 'the operand that is passing east'],
  ['southbound', 'sum ↓', 'the sum from above, plus the passing operand times the held one'],
];
const BUS_BIT = SUMS_STAY ? BITS.drain : BITS.latch;

const byId = id => document.getElementById(id);
const view = {frame: 0, timer: null, chosen: {array: 0, pe: 0}};

/** A value as short text. Infinities and NaN arrive as strings. */
function brief(value) {
  if (typeof value === 'string' || (Number.isInteger(value) && Math.abs(value) < 1e7)) {
    return String(value);
  }
  const real = Number(value);
  const size = Math.abs(real);
  return size < 1e-2 || size >= 1e7 ? real.toExponential(1) : String(Number(real.toPrecision(3)));
}

function showValue(node, value) {
  node.textContent = value === null ? '·' : brief(value);
  node.title = value ?? '';
  node.classList.toggle('zero', !value);
}

function buildPe(grid, array, pe) {
  const box = add(grid, 'button', {class: 'pe', title: `PE ${peName(pe)}`});
  box.onclick = () => {
    view.chosen = {array, pe};
    show(view.frame);
  };
  const values = REGISTERS.map(([key, label]) => {
    add(box, 'span', {class: 'name'}, label);
    return add(box, 'span', {class: key});
  });
  return {box, values};
}

function buildArray(array) {
  const figure = add(byId('arrays'), 'figure');
  add(figure, 'figcaption', {}, `MXU ${array}`);
  const grid = el('div', {class: 'pe-grid', style: `--cols: ${DATA.cols}`});
  addScroller(figure, grid);
  const edge = (name, label) => {
    add(grid, 'div', {class: 'note'}, label);
    return Array.from({length: DATA.cols}, () => add(grid, 'div', {class: `edge ${name}`}));
  };
  const nodes = {north: edge('north', SUMS_STAY ? 'in ↓' : 'bus ↓'), west: [], pes: []};
  for (let pe = 0; pe < DATA.rows * DATA.cols; ++pe) {
    if (pe % DATA.cols === 0) {
      nodes.west.push(add(grid, 'div', {class: 'edge west'}));
    }
    nodes.pes.push(buildPe(grid, array, pe));
  }
  nodes.south = edge('south', 'out ↓');
  return nodes;
}

function showArray(nodes, state, array) {
  for (const side of ['north', 'west', 'south']) {
    nodes[side].forEach((node, wire) => showValue(node, state[side][wire]));
  }
  nodes.south.forEach((node, col) => node.classList.toggle('leaving', state.south[col] !== null));
  nodes.pes.forEach(({box, values}, pe) => {
    REGISTERS.forEach(([key], i) => showValue(values[i], state[key][pe]));
    box.classList.toggle('wavefront', (state.control[pe] & BITS.valid) !== 0);
    box.classList.toggle('on-bus', (state.control[pe] & BUS_BIT) !== 0);
    box.setAttribute('aria-pressed', view.chosen.array === array && view.chosen.pe === pe);
  });
}

const peName = pe => `(${Math.floor(pe / DATA.cols)}, ${pe % DATA.cols})`;

function describeCycle(index) {
  const {cycle, arrays} = DATA.frames[index];
  const pes = bit => arrays.flatMap(state => state.control).filter(bits => bits & bit).length;
  const leaving = arrays.flatMap(state => state.south).filter(sum => sum !== null).length;
  const clauses = [
    [pes(BITS.latch), 'PE loads its next operand from the bus', 'PEs load their next operands from the buses'],
    [pes(BITS.swap), 'PE puts its shadow operand into use', 'PEs put their shadow operands into use'],
    [pes(BITS.clear), 'PE starts a new sum', 'PEs start new sums'],
    [pes(BITS.valid), 'PE multiplies and adds', 'PEs multiply and add'],
    [pes(BITS.retire), 'PE moves its finished sum to its shadow register', 'PEs move their finished sums to their shadow registers'],
    [leaving, 'sum leaves at the bottom', 'sums leave at the bottom'],
  ].filter(([count]) => count > 0).map(([count, one, many]) => `${count} ${count === 1 ? one : many}`);
  const stopped = index > 0 ? cycle - DATA.frames[index - 1].cycle - 1 : 0;
  return (stopped > 0 ? `The MXUs had no work in cycles ${cycle - stopped} to ${cycle - 1}. ` : '') +
      `In cycle ${cycle}, ${new Intl.ListFormat('en').format(clauses) || 'the PEs wait for their next step'}.`;
}

function describePe(index) {
  const {array, pe} = view.chosen;
  const now = DATA.frames[index].arrays[array];
  const before = DATA.frames[index - 1]?.arrays[array];
  const subject = `PE ${peName(pe)} of MXU ${array}`;
  if (!(now.control[pe] & BITS.valid)) {
    return `${subject} is off the wavefront.`;
  }
  const [sum, factor] = SUMS_STAY ? ['held', 'southbound'] : ['southbound', 'held'];
  const earlier = now.control[pe] & BITS.clear ? 0 : before?.[sum][SUMS_STAY ? pe : pe - DATA.cols] ?? 0;
  return `${subject}: ${earlier} + ${now.eastbound[pe]} × ${now[factor][pe]} → ${now[sum][pe]}`;
}

function buildMatrix(name) {
  const {rows, cols, width, values} = DATA[name];
  const cut = values.length < rows * cols ? `, of which the first ${values.length / width}x${width}` : '';
  const cells = values.map(() => el('span'));
  cells.forEach((cell, i) => showValue(cell, values[i]));
  const figure = add(byId('matrices'), 'figure', {id: name},
                     el('figcaption', {}, `${name === 'C' ? 'C = A B' : name}, ${rows}x${cols}${cut}`));
  addScroller(figure, el('div', {class: 'matrix', style: `--cols: ${width}`}, cells));
  return cells;
}

/** For each element of C, the [frame, sum] at which the accumulators change it. */
const ARRIVALS = DATA.C.values.map(() => []);
DATA.frames.forEach(({arrived_before: arrived}, frame) =>
  arrived.forEach(([element, sum]) => ARRIVALS[element].push([frame - 1, sum])));
ARRIVALS.forEach((arrivals, element) => {
  if (arrivals.at(-1)?.[1] !== DATA.C.values[element]) {
    arrivals.push([DATA.frames.length - 1, DATA.C.values[element]]);
  }
});

function showProduct() {
  productCells.forEach((cell, element) => {
    const arrived = ARRIVALS[element].filter(([frame]) => frame <= view.frame);
    showValue(cell, arrived.at(-1)?.[1] ?? null);
    cell.classList.toggle('partial', arrived.length > 0 && arrived.length < ARRIVALS[element].length);
    cell.classList.toggle('arriving', arrived.at(-1)?.[0] === view.frame);
  });
}

function show(frame) {
  const last = DATA.frames.length - 1;
  view.frame = Math.max(0, Math.min(last, frame));
  DATA.frames[view.frame].arrays.forEach((state, array) => showArray(arrayNodes[array], state, array));
  showProduct();
  byId('slider').value = view.frame;
  byId('position').textContent = `cycle ${DATA.frames[view.frame].cycle} of ${DATA.frames[last].cycle}`;
  byId('sentence').textContent = describeCycle(view.frame);
  byId('chosen').textContent = describePe(view.frame);
  if (view.frame === last) {
    pause();
  }
}

function pause() {
  clearInterval(view.timer);
  view.timer = null;
  byId('play').textContent = 'Play';
}

function playOrPause() {
  if (view.timer !== null) {
    pause();
    return;
  }
  view.timer = setInterval(() => show(view.frame + 1), PLAY_MILLISECONDS);
  byId('play').textContent = 'Pause';
  show(view.frame === DATA.frames.length - 1 ? 0 : view.frame);
}

function addControls() {
  const go = frame => {
    pause();
    show(frame);
  };
  const moves = [
    ['First', 'Home', () => go(0)],
    ['Back', 'ArrowLeft', () => go(view.frame - 1)],
    ['Next', 'ArrowRight', () => go(view.frame + 1)],
    ['Last', 'End', () => go(Infinity)],
  ];
  add(MAIN, 'div', {class: 'stepper'},
      el('div', {class: 'controls'},
         moves.map(([label, , onclick]) => el('button', {id: label.toLowerCase(), onclick}, label)),
         el('button', {id: 'play', onclick: playOrPause}, 'Play'),
         el('input', {id: 'slider', type: 'range', min: 0, max: DATA.frames.length - 1,
                      'aria-label': 'Cycle', oninput: event => go(event.target.valueAsNumber)}),
         el('span', {id: 'position', class: 'note'})),
      el('p', {id: 'sentence', role: 'status'}), el('p', {id: 'chosen'}));
  document.addEventListener('keydown', event => {
    const move = moves.find(([, key]) => key === event.key)?.[2];
    if (move && !event.altKey && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      move();
    }
  });
}

function addLegend() {
  const entries = [
    ['key wavefront', 'wavefront', 'the PE multiplies and adds in this cycle. Padding, and an MXU with no fold of its own, multiply zeros'],
    ['key on-bus', 'on the bus', SUMS_STAY ? 'the shadow register drains its sum' : 'the shadow register loads an operand'],
    ['key leaving', 'out', SUMS_STAY ? 'a finished sum leaves for the accumulators' : "a fold's sum leaves for the accumulators, which add up the folds along K"],
    ['key arriving', 'C', 'a sum arrives in this cycle'],
    ['key partial', 'C', 'only some of the folds along K have been added so far'],
    ['', 'edges', `operands enter each row from the left, and each ${SUMS_STAY ? 'column' : "column's bus"} from the top`],
    ...REGISTERS.map(([, label, meaning]) => ['', label, meaning]),
  ];
  const section = addSection(MAIN, 'help', 'Legend',
      'A PE shows its registers in the order below, as the cycle leaves them. ' +
      'Choose a PE to see its arithmetic, or point at ' +
      'a value for every digit. The left and right arrow keys step, and Home and End go to the ends.');
  add(section, 'dl', {id: 'legend'}, entries.map(([key, label, meaning]) =>
    [el('dt', {}, el('span', {class: key}, label)), el('dd', {}, meaning)]));
}

add(MAIN, 'p', {class: 'note'},
    `Each MXU has ${DATA.rows}x${DATA.cols} PEs, and is ${DATA.dataflow} stationary. Cycles count from 0, at the start of the run.`);
addControls();
add(MAIN, 'div', {id: 'stage'}, el('div', {id: 'arrays'}), el('div', {id: 'matrices'}));
const [, , productCells] = ['A', 'B', 'C'].map(buildMatrix);
const arrayNodes = DATA.frames[0].arrays.map((_, array) => buildArray(array));
addLegend();
show(0);
