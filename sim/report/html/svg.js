// Records what is drawn on a canvas as SVG paths and text.
'use strict';

/** Appends an SVG element to `parent`, if there is one. Null attributes are left out. */
function addSvg(parent, tag, attributes = {}, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes).filter(([, value]) => value != null)) {
    node.setAttribute(name, typeof value === 'number' ? svgNumber(value) : value);
  }
  // XML forbids control characters, lone surrogates, U+FFFE and U+FFFF.
  node.textContent = printable(text).replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd');
  parent?.append(node);
  return node;
}

const svgNumber = value => Number(value.toFixed(3));

/** A canvas's colour as `fill` or `stroke`. The opacity is separate, since many editors reject rgba(). */
function svgPaint(context, kind) {
  const style = context[`${kind}Style`];
  const [, channels, alpha = 1] = /^rgba\((.*), (.*)\)$/.exec(style) ?? [];
  const opacity = alpha * context.globalAlpha;
  return {[kind]: channels ? `rgb(${channels})` : style, [`${kind}-opacity`]: opacity < 1 ? opacity : null};
}

const svgStroke = context => ({
  'fill': 'none', ...svgPaint(context, 'stroke'), 'stroke-width': context.lineWidth,
  'stroke-linecap': context.lineCap, 'stroke-linejoin': context.lineJoin,
  'stroke-dasharray': context.getLineDash().join(' ') || null,
});

/** The attributes of a text at (x, y). Editors disagree on baselines, so y becomes the alphabetic one. */
function svgTextLayout(context, text, x, y) {
  const {font, textAlign, textBaseline} = context;
  const ascent = baseline => Object.assign(context, {textBaseline: baseline}).measureText(text).actualBoundingBoxAscent;
  const drop = ascent('alphabetic') - ascent(textBaseline);
  const [, size, family] = /([\d.]+)px (.*)/.exec(font);
  return {x, 'y': y + drop, 'font-size': size, 'font-family': family, 'font-weight': /^bold /.test(font) ? 'bold' : null,
          'text-anchor': {center: 'middle', right: 'end', end: 'end'}[textAlign]};
}

/**
 * The drawing methods of a 2D context, each of which adds to the SVG element `root`. Colours, fonts
 * and transforms are read from the real `context`. A transform may move and rotate, but not scale.
 */
function svgRecorder(context, root) {
  const toCssPixels = context.getTransform().inverse();
  const transform = () => toCssPixels.multiply(context.getTransform());
  const at = (x, y) => {
    const point = transform().transformPoint({x, y});
    return `${svgNumber(point.x)} ${svgNumber(point.y)}`;
  };
  const box = (x, y, width, height) =>
    `M${at(x, y)}L${at(x + width, y)}L${at(x + width, y + height)}L${at(x, y + height)}Z`;
  let path = '';
  let group = root;
  let clips = 0;
  const savedGroups = [];
  const addPath = (d, style) => d && addSvg(group, 'path', {d, ...style});
  const lineTo = (x, y) => { path += (path ? 'L' : 'M') + at(x, y); };
  return {
    save() { savedGroups.push(group); },
    restore() { group = savedGroups.pop() ?? root; },
    beginPath() { path = ''; },
    closePath() { path += path && 'Z'; },
    moveTo(x, y) { path += `M${at(x, y)}`; },
    lineTo,
    bezierCurveTo(x1, y1, x2, y2, x, y) { path += `C${at(x1, y1)} ${at(x2, y2)} ${at(x, y)}`; },
    rect(...sides) { path += box(...sides); },
    /** An SVG arc cannot be a whole circle, so each arc is drawn as two halves. */
    arc(x, y, radius, from, to, anticlockwise = false) {
      const [turn, sign] = [2 * Math.PI, anticlockwise ? -1 : 1];
      const angle = sign * (to - from);
      const sweep = sign * (angle >= turn ? turn : (angle % turn + turn) % turn);
      const point = part => [x + radius * Math.cos(from + part * sweep), y + radius * Math.sin(from + part * sweep)];
      lineTo(...point(0));
      for (const part of radius > 0 ? [0.5, 1] : []) {
        path += `A${svgNumber(radius)} ${svgNumber(radius)} 0 0 ${anticlockwise ? 0 : 1} ${at(...point(part))}`;
      }
    },
    fill(rule) { addPath(path, {...svgPaint(context, 'fill'), 'fill-rule': rule}); },
    stroke() { addPath(path, svgStroke(context)); },
    fillRect(...sides) { addPath(box(...sides), svgPaint(context, 'fill')); },
    strokeRect(...sides) { addPath(box(...sides), svgStroke(context)); },
    clip() {
      const id = `clip${++clips}`;
      addSvg(addSvg(root, 'clipPath', {id}), 'path', {d: path});
      group = addSvg(group, 'g', {'clip-path': `url(#${id})`});
    },
    fillText(text, x, y) {
      const {a, b, c, d, e, f} = transform();
      addSvg(group, 'text', {...svgTextLayout(context, text, x, y), ...svgPaint(context, 'fill'),
                             transform: `matrix(${[a, b, c, d, e, f].map(svgNumber).join(' ')})`}, text);
    },
  };
}

/** Calls `draw`, and adds whatever it draws on `context` to the SVG element `root` as well. */
function recordSvg(context, root, draw) {
  const methods = Object.entries(svgRecorder(context, root));
  for (const [name, record] of methods) {
    context[name] = (...values) => {
      // A canvas ignores a call that has a coordinate which is not finite.
      if (values.every(value => typeof value !== 'number' || Number.isFinite(value))) {
        record(...values);
      }
      CanvasRenderingContext2D.prototype[name].apply(context, values);
    };
  }
  try {
    draw();
  } finally {
    methods.forEach(([name]) => delete context[name]);
  }
}
