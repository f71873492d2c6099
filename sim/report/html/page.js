// Helpers that every page's script uses. Users' text enters the page only as text nodes.
'use strict';

/** Parses JSON, and gives a BigInt for a whole number that a double cannot hold exactly. */
function parseExactly(text) {
  let marked = false;
  const safe = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.])-?\d{16,}(?![\d.eE])/g, token => {
    if (token[0] === '"' || Number.isSafeInteger(Number(token))) {
      return token;
    }
    marked = true;
    return `{"$exact":"${token}"}`;
  });
  return JSON.parse(safe, marked ? (_, value) => value?.$exact ? BigInt(value.$exact) : value : null);
}

const DATA = parseExactly(document.getElementById('data').textContent);
const MAIN = document.querySelector('main');

/** Okabe and Ito's palette, which colour-blind readers can tell apart. */
const COLORS = {
  blue: '#0072b2', orange: '#e69f00', green: '#009e73', vermilion: '#d55e00',
  sky: '#56b4e9', purple: '#cc79a7', yellow: '#f0e442', black: '#000000', grey: '#999999',
  brown: '#7f4f24',
};
const PALETTE = Object.values(COLORS);
const POINT_STYLES = ['circle', 'triangle', 'rect', 'rectRot', 'star', 'crossRot'];
/** Markers that have an inside, so that each can be filled or hollow, and none looks like a cross. */
const CLOSED_MARKERS = [['circle', 0], ['triangle', 0], ['rect', 0], ['rectRot', 0], ['triangle', 180], ['triangle', 90]]
    .map(([pointStyle, pointRotation]) => ({pointStyle, pointRotation}));

/** Escapes the characters that are invisible or would change the direction of the text. */
function printable(text) {
  return String(text).replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, letter => {
    const code = letter.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, '0')}`;
  });
}

/**
 * Shortens text to `width` characters. The middle is cut, since layer names differ at both ends.
 */
function elide(text, width) {
  const letters = [...printable(text)];
  if (letters.length > width) {
    letters.splice(width >> 1, letters.length - width + 1, '\u2026');
  }
  return letters.join('');
}

/** el('p', {class: 'note', onclick: f}, 'text', node, [more]). Null and false are left out. */
function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  // After Back, a browser would restore a control's value without an event, and the control would
  // then disagree with the page that the script has drawn afresh.
  if (node.matches('input, select, textarea')) {
    node.autocomplete = 'off';
  }
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      node[name] = value;
    } else if (value != null) {
      node.setAttribute(name, value);
    }
  }
  node.append(...children.flat(Infinity).filter(child => child != null && child !== false)
      .map(child => child instanceof Node ? child : printable(child)));
  return node;
}

/** Appends a child to `parent`, and returns the child. */
const add = (parent, ...description) => parent.appendChild(el(...description));

function addSection(parent, id, heading, note) {
  return add(parent, 'section', {id}, el('h2', {}, heading), note && el('p', {class: 'note'}, note));
}

/** Adds a box in which wide `content` scrolls. While columns are hidden, a cue says so and the edge fades. */
function addScroller(parent, content, className = '') {
  const cue = add(parent, 'p', {class: 'note cue', hidden: ''}, 'Scroll sideways for more columns \u2192');
  const box = add(parent, 'div', {class: `scroll ${className}`, onscroll: update}, content);
  function update() {
    const hiddenWidth = box.scrollWidth - box.clientWidth;
    cue.hidden = hiddenWidth <= 1;
    box.classList.toggle('more', hiddenWidth - box.scrollLeft > 1);
  }
  const observer = new ResizeObserver(() => requestAnimationFrame(update));
  [box, content].forEach(node => observer.observe(node));
}

/** Each card is {label, value, note, help}. */
function addCards(parent, cards) {
  return add(parent, 'div', {class: 'cards'}, cards.map(card =>
    el('div', {class: 'card', title: card.help}, el('div', {class: 'note'}, card.label),
       el('div', {class: 'value'}, card.value), el('div', {class: 'note'}, card.note))));
}

/** {a: {b: 1}} becomes [['a.b', 1]]. */
function flatten(object, prefix = '') {
  return Object.entries(object).flatMap(([key, value]) =>
    value?.constructor === Object ? flatten(value, `${prefix}${key}.`) : [[prefix + key, value]]);
}

/** Numbers as the terminal shows them. Each takes a number or a BigInt. */
const format = {
  count: value => value.toLocaleString('en-US'),
  real(value) {
    const size = Math.abs(Number(value));
    const digits = size === 0 ? 0 : Math.min(20, Math.max(0, 2 - Math.floor(Math.log10(size))));
    return Number(value).toLocaleString(
        'en-US', {minimumFractionDigits: digits, maximumFractionDigits: digits});
  },
  /**
   * Formats a value in the largest unit that leaves at least 1. Each unit is `step` times the one
   * before.
   */
  scaled(value, step, units) {
    let size = Number(value);
    let unit = 0;
    for (; Math.abs(size) >= step && unit + 1 < units.length; ++unit) {
      size /= step;
    }
    return size === 0 ? '0' : `${format.real(size)} ${units[unit]}`.trim();
  },
  si: (value, unit = '') =>
    format.scaled(value, 1000, ['', ...'kMGTPE'].map(prefix => prefix + unit)),
  size: bytes => bytes < 1024 ? `${Math.round(Number(bytes))} B` :
    format.scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB']),
  duration: seconds => seconds >= 60 ? format.scaled(seconds, 60, ['s', 'min', 'h']) :
    format.scaled(seconds * 1e9, 1000, ['ns', '\u00b5s', 'ms', 's']),
  area: mm2 => `${format.real(mm2)} mm\u00b2`,
  power: watts => `${format.real(watts)} W`,
  energy: joules => format.scaled(joules * 1e12, 1000, ['pJ', 'nJ', '\u00b5J', 'mJ', 'J', 'kJ', 'MJ']),
  percent: share => share > 0 && share < 0.0005 ? '<0.1%' : `${(100 * share).toFixed(1)}%`,
};

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = '#39414a';
Chart.defaults.borderColor = '#e6eaee';
Chart.defaults.font.family = 'system-ui, sans-serif';
Chart.defaults.plugins.legend.position = 'bottom';
Chart.defaults.plugins.legend.labels.boxWidth = 12;

/** Ticks for bytes, which are round in KiB, MiB and GiB. */
function powersOfTwo(scale) {
  const {min, max} = scale;
  const step = 2 ** Math.max(0, Math.ceil(Math.log2((max - min) / 6)));
  const isLog = scale.type === 'logarithmic';
  const [first, last] = isLog ? [Math.log2(min), Math.log2(max)] : [min / step, max / step];
  scale.ticks = [];
  for (let at = Math.ceil(first); at <= last && scale.ticks.length < 64; ++at) {
    scale.ticks.push({value: isLog ? 2 ** at : at * step});
  }
}

/** A Chart.js scale with a title. `label` formats a tick. A logarithmic scale labels few ticks. */
function axis(title, label, more = {}) {
  const text = value => label(value).replace(/\.0+(?!\d)|(\.\d*[1-9])0+(?!\d)/, '$1');
  const scale = {title: {display: Boolean(title), text: title}, ...more};
  scale.ticks = {maxRotation: 0, autoSkipPadding: 16, ...label && {callback: text}, ...more.ticks};
  if (label === format.size) {
    scale.afterBuildTicks = powersOfTwo;
  } else if (more.type === 'logarithmic') {
    scale.afterBuildTicks = built => {
      const wanted = built.max / built.min > 100 ? /^1\.0+e/ : /^[125]\.0+e/;
      const round = built.ticks.filter(tick => wanted.test(tick.value.toExponential(6)));
      built.ticks = round.length > 1 ? round : built.ticks;
    };
  }
  return scale;
}

/**
 * Draws a Chart.js configuration, and returns the Chart. `label` is for screen readers. A saved
 * chart is named for its `subject` and its label.
 */
function addChart(parent, label, config, height = 300, subject = document.title) {
  const canvas = el('canvas', {role: 'img', 'aria-label': label});
  const frame = add(parent, 'div', {class: 'chart'}, el('div', {class: 'plot', style: `height: ${height}px`}, canvas));
  addSaveLinks(frame, subject, label, () => chartPicture(Chart.getChart(canvas)));
  return new Chart(canvas, config);
}

/** Lets long text wrap where it reads best: a name after a slash, and a shape after an x. */
const breakable = text => String(text).split(/(?<=[/_:]|\dx)/).map(part => [part, el('wbr')]);

addEventListener('beforeprint', () => {
  document.querySelectorAll('details').forEach(details => { details.open = true; });
  Object.values(Chart.instances).forEach(chart => chart.resize());
});
