// A table that sorts, filters and pages, so that the page holds few rows however many there are.
'use strict';

/**
 * A column is {label, value(row), format(value, row), help, long}. Numbers align right, a `long`
 * text may break anywhere, and a null value shows as nothing and sorts last. `format` may give a
 * node. `sortBy` is the position of the column to start with, largest first.
 */
function addTable(parent, columns, rows, {pageSize = 25, sortBy = -1} = {}) {
  const collator = new Intl.Collator('en', {numeric: true});
  const numeric = columns.map(column =>
    rows.some(row => ['number', 'bigint'].includes(typeof column.value(row))));
  const state = {sortBy, descending: true, filter: '', page: 0, rows};

  function cell(column, i, row) {
    const value = column.value(row);
    const show = column.format ?? (numeric[i] ? format.count : String);
    return el('td', {class: numeric[i] ? 'number' : column.long ? 'long' : null},
              value == null ? '' : show(value, row));
  }

  function turnTo(page) {
    const first = page * pageSize;
    const shown = state.rows.slice(first, first + pageSize);
    state.page = page;
    body.replaceChildren(...shown.map(row =>
      el('tr', {}, columns.map((column, i) => cell(column, i, row)))));
    previous.disabled = page === 0;
    next.disabled = first + pageSize >= state.rows.length;
    status.textContent = shown.length === 0 ? 'No row matches' :
      `${format.count(first + 1)} to ${format.count(first + shown.length)} of ` +
      format.count(state.rows.length);
  }

  function compare(a, b) {
    if (a == null || b == null) {
      return (a == null) - (b == null);
    }
    const order = numeric[state.sortBy] ? (a > b) - (a < b) : collator.compare(a, b);
    return state.descending ? -order : order;
  }

  function update(change) {
    Object.assign(state, change);
    state.rows = rows.filter(row => !state.filter || columns.some((column, i) =>
      !numeric[i] && String(column.value(row) ?? '').toLowerCase().includes(state.filter)));
    if (state.sortBy >= 0) {
      const {value} = columns[state.sortBy];
      state.rows.sort((a, b) => compare(value(a), value(b)));
    }
    const direction = state.descending ? 'descending' : 'ascending';
    heads.forEach((head, i) => head.setAttribute('aria-sort', i === state.sortBy ? direction : 'none'));
    turnTo(0);
  }

  const sortOn = i => () =>
    update({sortBy: i, descending: i === state.sortBy ? !state.descending : numeric[i]});
  const heads = columns.map((column, i) =>
    el('th', {class: numeric[i] ? 'number' : null, title: column.help, scope: 'col'},
       el('button', {onclick: sortOn(i)}, column.label)));
  const body = el('tbody');
  const previous = el('button', {onclick: () => turnTo(state.page - 1)}, 'Previous');
  const next = el('button', {onclick: () => turnTo(state.page + 1)}, 'Next');
  const status = el('span', {class: 'note', role: 'status'});
  const search = el('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the rows',
                              oninput: () => update({filter: search.value.toLowerCase()})});
  update({});
  return add(parent, 'div', {},
             rows.length > pageSize && el('div', {class: 'controls'}, search, previous, next, status),
             el('div', {class: 'scroll'}, el('table', {}, el('thead', {}, el('tr', {}, heads)), body)));
}
