// The charts of a run's report.
'use strict';

const NO_LEGEND = {display: false};
const NO_GRID = {grid: {display: false}};

/** Horizontal bars, each {label, range: [from, to], color, text}, with the text beside the bar. A bar may have a
    `brief` text too, for when the whole one has no room. */
function addBars(parent, label, bars, scale, rowHeight = 28) {
  const captions = {
    id: 'captions',
    afterDatasetsDraw(chart) {
      const {ctx, chartArea} = chart;
      ctx.save();
      ctx.font = `12px ${Chart.defaults.font.family}`;
      ctx.textBaseline = 'middle';
      chart.getDatasetMeta(0).data.forEach((bar, i) => {
        const fits = width => Math.max(chart.width - bar.x, bar.base - chartArea.left, bar.x - bar.base) >= width;
        const {text: whole, brief = whole} = bars[i];
        const text = fits(ctx.measureText(whole).width + 6) ? whole : brief;
        const room = ctx.measureText(text).width + 6;
        const after = bar.x + room <= chart.width;
        const before = !after && bar.base - room >= chartArea.left;
        const dark = [COLORS.blue, COLORS.black].includes(bars[i].color);
        ctx.fillStyle = !after && !before && dark ? '#fff' : '#000';
        ctx.fillText(text, after ? bar.x + 6 : (before ? bar.base : bar.x) - room, bar.y);
      });
      ctx.restore();
    },
  };
  return addChart(parent, label, {
    type: 'bar',
    data: {labels: bars.map(bar => bar.label),
           datasets: [{data: bars.map(bar => bar.range), backgroundColor: bars.map(bar => bar.color)}]},
    options: {indexAxis: 'y', scales: {x: scale, y: {...NO_GRID, ticks: {autoSkip: false}}},
              plugins: {legend: NO_LEGEND, tooltip: {enabled: false}}},
    plugins: [captions],
  }, 60 + rowHeight * bars.length);
}

/** Draws a bar for each named part of a whole. */
function addParts(parent, label, parts, whole, formatValue) {
  addBars(parent, label, Object.entries(parts).map(([name, value]) => ({
    label: words(name), range: [0, 100 * share(value, whole)], color: COLORS.blue,
    text: formatValue(value), brief: formatValue(value).replace(/ of .*/, ''),
  })), axis(label, value => `${value}%`, {min: 0, max: 100}));
}

/**
 * Draws the waterfall from peak to achieved throughput. Each cause subtracts its share of the
 * cycles from the peak.
 */
function drawWaterfall(parent) {
  const peak = RESULT.peak_flops_per_second;
  const bars = [{label: 'Peak', range: [0, peak], color: COLORS.black, text: flops(peak)}];
  let level = peak;
  for (const [cause, cycles] of Object.entries(RESULT.waterfall)) {
    const part = share(cycles, TOTAL.cycles);
    const from = Math.max(0, level - part * peak);
    const loss = format.percent(part);
    bars.push({...CAUSES[cause], range: [from, level],
               text: cycles > 0 && !loss.startsWith('<') ? `\u2212${loss}` : loss});
    level = from;
  }
  Object.assign(bars.at(-1), {label: 'Achieved', brief: format.percent(TOTAL.mxu_utilization), text:
    `${flops(peak * TOTAL.mxu_utilization)}, ${format.percent(TOTAL.mxu_utilization)}`});
  addBars(parent, 'Waterfall from peak to achieved throughput', bars,
          axis(`MXU throughput (${RATE})`, format.si, {min: 0, max: peak, ticks: {includeBounds: false}}), 35);
}

/** The layers that do MACs and move bytes. Logarithmic axes cannot show the others. */
const rooflineLayers = () => LAYERS.filter(layer => layer.macs > 0 && traffic(layer) > 0);

function drawRoofline(parent, layers) {
  const peak = RESULT.peak_flops_per_second;
  const bandwidth = RESULT.peak_hbm_bytes_per_second;
  const points = layers.map(layer =>
    ({x: 2 * Number(layer.macs) / traffic(layer), y: layer.flops_per_second, layer}));
  const ridge = bandwidth > 0 ? peak / bandwidth : points[0].x;
  const left = points.reduce((least, point) => Math.min(least, point.x), ridge) / 2;
  const right = points.reduce((most, point) => Math.max(most, point.x), ridge) * 2;
  const roof = [left, ridge, right].map(x => ({x, y: Math.min(peak, bandwidth * x || peak)}));
  const groups = Object.entries({...UNITS, launch: CAUSES.launch, none: {color: COLORS.grey}}).map(([unit, {label, color}], i) => {
    const data = points.filter(point => point.layer.bound === unit);
    return {label: label ? `${label} bound` : 'No one bound', data, pointStyle: POINT_STYLES[i % POINT_STYLES.length],
            borderColor: color,
            backgroundColor: `${color}99`,
            pointRadius: data.map(point => 2.5 + 9 * Math.sqrt(share(point.layer.cycles, TOTAL.cycles)))};
  }).filter(group => group.data.length > 0);
  const describe = ({raw}) => `${raw.layer ? elide(raw.layer.name, 40) : 'Roof'}: ` +
    `${flops(raw.y)} at ${format.real(raw.x)} ${RATE.slice(0, -2)}/B`;
  const marks = {id: 'chosen', afterDatasetsDraw({ctx, scales}) {
    const chosen = new Set(CHOSEN.layers);
    Object.assign(ctx, {strokeStyle: COLORS.vermilion, lineWidth: 2.5});
    for (const {x, y} of points.filter(point => chosen.has(point.layer))) {
      ctx.beginPath();
      ctx.arc(scales.x.getPixelForValue(x), scales.y.getPixelForValue(y), 12, 0, 2 * Math.PI);
      ctx.stroke();
    }
  }};
  CHOSEN.charts.push(addChart(parent, 'Roofline', {
    plugins: [marks],
    type: 'scatter',
    data: {datasets: [...groups, {label: 'Roof', data: roof, showLine: true, pointRadius: 0,
                                  pointStyle: 'line', borderColor: COLORS.black, borderWidth: 2}]},
    options: {
      scales: {x: axis(`${RATE.slice(0, -2)} per byte of ${MEMORY} traffic`, format.si, {type: 'logarithmic', min: left, max: right}),
               y: axis(RATE, format.si, {type: 'logarithmic', suggestedMax: peak * 1.3})},
      plugins: {legend: {labels: {usePointStyle: true, boxWidth: 8, boxHeight: 8}},
                tooltip: {filter: (_, i) => i < 8, callbacks: {label: describe}}},
    },
  }, 340));
}

/**
 * Draws one bar for every `size` consecutive layers. Clicking a bar of several layers calls `zoom`.
 */
function drawCauses(parent, layers, {size, asShares, zoom}) {
  const groups = Array.from({length: Math.ceil(layers.length / size)},
                            (_, i) => layers.slice(i * size, (i + 1) * size));
  const wholes = groups.map(group => asShares ? sum(group, layer => Number(layer.cycles)) : 1);
  const datasets = Object.entries(CAUSES).map(([cause, {label, color}]) => ({
    label, backgroundColor: color, categoryPercentage: 1, maxBarThickness: 90,
    barPercentage: groups.length > 80 ? 1 : 0.85,
    data: groups.map((group, i) => share(sum(group, layer => layerCycles(layer, cause)), wholes[i])),
  })).filter(dataset => dataset.data.some(cycles => cycles > 0));
  const title = ([item]) => {
    const group = groups[item?.dataIndex] ?? [];
    return group.length > 1 ? `${elide(group[0].name, 24)} to ${elide(group.at(-1).name, 24)}` :
      elide(group[0]?.name ?? '', 50);
  };
  const label = item => `${item.dataset.label}: ${(asShares ? format.percent : format.count)(item.raw)}`;
  return addChart(parent, `${asShares ? 'Shares' : 'Cycles'} by cause for each layer`, {
    type: 'bar',
    data: {labels: groups.map(group => group[0].position), datasets},
    options: {
      interaction: {mode: 'index', intersect: false},
      onClick: (_, [bar]) => bar && size > 1 && zoom(groups[bar.index]),
      scales: {x: axis(size > 1 ? `Layer, ${size} to a bar` : 'Layer', null, {stacked: true, ...NO_GRID}),
               y: axis(asShares ? 'Share' : 'Cycles', asShares ? format.percent : format.si,
                       {stacked: true, max: asShares ? 1 : undefined, afterFit: y => { y.width = 72; }})},
      plugins: {legend: {display: asShares}, tooltip: {filter: item => item.raw > 0, callbacks: {title, label}}},
    },
  }, asShares ? 250 : 200);
}

const timeAxis = more => axis('Time', format.duration,
  {type: 'linear', min: 0, max: TOTAL.seconds, ticks: {includeBounds: false, maxTicksLimit: innerWidth < 600 ? 4 : 11}, ...more});

const layerAt = seconds => LAYERS.findLast(layer => layer.start <= seconds) ?? LAYERS[0];

/** Chart options for a step plot over time, whose tooltip names the layer. */
function overTime(scales, label) {
  return {
    scales, elements: {point: {radius: 0}, line: {stepped: true, borderWidth: 1}},
    interaction: {mode: 'index', intersect: false},
    plugins: {legend: NO_LEGEND, tooltip: {callbacks: {
      label, title: ([{raw}]) => `${format.duration(raw.x)}: ${elide(layerAt(raw.x).name, 40)}`}}},
  };
}

/** Extends a step plot's last value to the end of the run. */
const untilEnd = points => [...points, {...points.at(-1), x: TOTAL.seconds}];

/** Draws one track for each unit that did any work. */
function drawTimeline(parent) {
  const {cycles_per_bin: cyclesPerBin, busy} = RESULT.timeline;
  const binSeconds = TOTAL.seconds * share(cyclesPerBin, TOTAL.cycles);
  const units = Object.keys(UNITS).filter(unit => busy[unit].some(part => part > 0));
  const scales = {x: timeAxis()};
  const datasets = units.map((unit, i) => {
    const {label, color} = UNITS[unit];
    scales[unit] = axis(label, format.percent, {
      axis: 'y', type: 'linear', position: 'left', stack: 'units', weight: -i, min: 0, max: 1.25,
      ticks: {autoSkip: false}, afterFit: track => { track.width = 68; },
      afterBuildTicks: track => { track.ticks = [{value: 0.5}, {value: 1}]; }});
    return {label, yAxisID: unit, fill: 'origin', borderColor: color, backgroundColor: color,
            data: untilEnd(busy[unit].map((y, bin) => ({x: bin * binSeconds, y})))};
  });
  const describe = item => `${item.dataset.label}: ${format.percent(item.raw.y)} busy`;
  const marks = {id: 'chosen', afterDatasetsDraw({ctx, chartArea, scales: {x}}) {
    for (const layer of CHOSEN.layers) {
      const from = x.getPixelForValue(layer.start);
      const width = Math.max(2, x.getPixelForValue(layer.start + layer.seconds) - from);
      ctx.fillStyle = `${COLORS.vermilion}55`;
      ctx.fillRect(from, chartArea.top, width, chartArea.height);
      ctx.fillStyle = COLORS.vermilion;
      ctx.fillRect(from, chartArea.top, width, 5);
    }
  }};
  CHOSEN.charts.push(addChart(parent, 'Timeline of units',
      {type: 'line', data: {datasets}, options: overTime(scales, describe), plugins: [marks]}, 70 + 80 * units.length));
}

function drawMemory(parent) {
  const peak = Number(RESULT.memory.peak_bytes);
  const capacity = Number(RESULT.memory.capacity_bytes);
  const datasets = [{label: 'Held', fill: 'origin', borderColor: COLORS.blue, backgroundColor: `${COLORS.sky}88`,
                     data: untilEnd(LAYERS.map(layer => ({x: layer.start, y: Number(layer.memory_bytes)})))}];
  // The capacity line is left out if it is far above the peak, since it would flatten the curve.
  if (capacity < 2 * peak) {
    datasets.push({label: 'Capacity', borderColor: COLORS.vermilion, borderDash: [6, 4], borderWidth: 2,
                   data: untilEnd([{x: 0, y: capacity}])});
  }
  const options = overTime({x: timeAxis(), y: axis(`${MEMORY} held`, format.size, {min: 0})},
                           item => `${item.dataset.label}: ${format.size(item.raw.y)}`);
  options.interaction = {mode: 'nearest', axis: 'x', intersect: false};
  options.plugins.legend = {display: datasets.length > 1};
  addChart(parent, 'Memory over time', {type: 'line', data: {datasets}, options}, 240);
}
