// The page of `tpusim serving`. DATA.curve has the server's figures at each of a range of rates.
'use strict';

const SERVING = DATA.result.serving;
const STATISTICS = [['median', 'Median', COLORS.blue], ['mean', 'Mean', COLORS.green], ['p99', '99th percentile', COLORS.vermilion]];

function addLatency(key, title) {
  const line = {showLine: true, borderWidth: 2};
  const datasets = STATISTICS.map(([statistic, label, color], i) => ({
    ...line, label, borderColor: color, backgroundColor: color, pointStyle: POINT_STYLES[i],
    data: DATA.curve.map(point => ({x: point.rate, y: point[key][statistic]})),
  }));
  if (DATA.targets[key] != null) {
    datasets.push({
      ...line, label: 'Target', borderColor: COLORS.grey, borderDash: [6, 4], pointRadius: 0, pointStyle: 'line',
      data: [0, DATA.curve.at(-1).rate].map(x => ({x, y: DATA.targets[key]})),
    });
  }
  const label = ({dataset, raw}) => `${dataset.label}: ${format.duration(raw.y)} at ${format.real(raw.x)} requests a second`;
  addChart(addSection(MAIN, key, title), `${title} against load`, {
    type: 'scatter',
    data: {datasets},
    options: {
      scales: {x: axis('Requests a second', format.real, {min: 0}), y: axis(title, format.duration, {type: 'logarithmic'})},
      plugins: {tooltip: {callbacks: {label}}, legend: {labels: {usePointStyle: true}}},
    },
  });
}

if (DATA.alarm) {
  add(MAIN, 'p', {class: 'warning'}, DATA.alarm.replace('\n', ' '));
}
if (DATA.curve.length > 0) {
  const within = seconds => `Mean; 99% within ${format.duration(seconds)}`;
  addCards(MAIN, [
    ['Highest rate', SERVING.max_rate, format.real, 'Requests a second, within the targets'],
    ['Devices needed', SERVING.devices_needed, format.count, 'For the given rate, within the targets'],
    ['First token', SERVING.first_token_seconds, format.duration, within(SERVING.first_token_p99_seconds)],
    ['Each later token', SERVING.seconds_per_token, format.duration, within(SERVING.per_token_p99_seconds)],
    ['Throughput', SERVING.tokens_per_second, format.real, 'Tokens a second, generated on all devices'],
    ['A million tokens', SERVING.cost_per_million_tokens, format.real, 'In the currency of the price'],
  ].filter(([, value]) => value != null).map(([label, value, show, note]) => ({label, value: show(value), note})));
  addLatency('first_token', 'Time to the first token');
  if (SERVING.seconds_per_token > 0) {
    addLatency('per_token', 'Time between tokens');
  }
  addTable(addSection(MAIN, 'rates', 'Rates', 'At the last rate the server is saturated.'), [
    {label: 'Requests a second', value: point => point.rate, format: format.real},
    {label: 'Tokens a second', value: point => point.tokens_per_second, format: format.real},
    {label: 'Mean batch', value: point => point.batch, format: format.real},
    ...[['first_token', 'First token'], ['per_token', 'Later tokens']].flatMap(([key, name]) => [
      {label: `${name}, median`, value: point => point[key].median, format: format.duration},
      {label: `${name}, 99%`, value: point => point[key].p99, format: format.duration},
    ]),
  ], DATA.curve);
}
