// Saves a picture as PNG or SVG, under a caption. A picture is {context, width, height, draw()}:
// `draw` paints the whole of the canvas that has this 2D context. Sizes are in CSS pixels.
'use strict';

const CAPTION = {font: `bold 13px ${Chart.defaults.font.family}`, lineHeight: 18, margin: 8};

/** The 2D context of a canvas that is not on the page, and has `ratio` pixels to each CSS pixel. */
function newContext(width, height, ratio = devicePixelRatio) {
  const context = el('canvas', {width: Math.ceil(width * ratio), height: Math.ceil(height * ratio)}).getContext('2d');
  context.scale(ratio, ratio);
  return context;
}

function chartPicture(chart) {
  // On a touch screen, the last tooltip is still open.
  chart.tooltip?.setActiveElements([], {});
  chart.setActiveElements([]);
  return {context: chart.ctx, width: chart.width, height: chart.height, draw() {
    // Chart.js keeps a line in a Path2D, which cannot be read, unless the line has `segment` options.
    const lines = chart.getSortedVisibleDatasetMetas().map(meta => meta.dataset).filter(Boolean);
    lines.forEach(line => { line.options = {...line.options, segment: {}}; });
    chart.draw();
  }};
}

/** Breaks a caption into lines of at most `width`: between words, or inside a word that is too long. */
function captionLines(caption, width) {
  const context = Object.assign(newContext(1, 1), {font: CAPTION.font});
  const fits = text => context.measureText(text.trimEnd()).width <= width;
  const lines = [''];
  for (const piece of caption.split(/(?<= )/).flatMap(word => fits(word) ? [word] : [...word])) {
    lines.push(...fits(lines.at(-1) + piece) ? [lines.pop() + piece] : [piece]);
  }
  return lines.map(line => line.trimEnd());
}

/** The white sheet that a picture is saved on. It is a picture too, with the caption above `top`. */
function captionedSheet({width, height}, caption) {
  const {font, lineHeight, margin} = CAPTION;
  const lines = captionLines(caption, width - 2 * margin);
  const top = lines.length * lineHeight + 2 * margin;
  const context = newContext(width, top + height);
  return {context, width, height: top + height, top, draw() {
    context.fillStyle = '#fff';
    context.fillRect(0, 0, width, top + height);
    Object.assign(context, {font, fillStyle: '#000', textAlign: 'center', textBaseline: 'top'});
    lines.forEach((line, i) => context.fillText(line, width / 2, margin + i * lineHeight));
  }};
}

function pngUrl(picture, sheet) {
  sheet.draw();
  picture.draw();
  sheet.context.drawImage(picture.context.canvas, 0, sheet.top, picture.width, picture.height);
  return sheet.context.canvas.toDataURL();
}

function svgUrl(picture, sheet) {
  const {width, height, top} = sheet;
  const svg = addSvg(null, 'svg', {width, height, viewBox: `0 0 ${width} ${height}`});
  recordSvg(sheet.context, svg, sheet.draw);
  recordSvg(picture.context, addSvg(svg, 'g', {transform: `translate(0 ${top})`}), picture.draw);
  return `data:image/svg+xml;charset=utf-8,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
}

/**
 * Adds the links that save the picture which `makePicture` returns. The caption and the file's name
 * have the `subject`, such as the workload, and then the picture's `label`.
 */
function addSaveLinks(parent, subject, label, makePicture) {
  const stem = `${elide(subject, 80)} ${elide(label, 60)}`.match(/[\p{L}\p{N}]+/gu)?.join('-') ?? 'chart';
  const link = (kind, toUrl) => el('a', {
    class: 'save', href: '#', download: `${stem}.${kind.toLowerCase()}`, title: `Save as ${kind}`,
    onclick() {
      const picture = makePicture();
      this.href = toUrl(picture, captionedSheet(picture, `${elide(subject, 200)}: ${elide(label, 200)}`));
    },
  }, kind);
  add(parent, 'div', {class: 'save-links'}, link('PNG', pngUrl), link('SVG', svgUrl));
}
