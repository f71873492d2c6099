// A table that sorts, filters and pages, so that the page holds few rows however many there are.
'use strict';

/**
 * A column is {label, value(row), format(value, row), help, long, minor, total(rows)}. Numbers align
 * right, a `long` text may break, and a null value shows as nothing and sorts last. `format` may
 * give a node. A `minor` column is not printed. `total` is over the rows that the filter leaves.
 * `sortBy` is the position of the column to start with, largest first. `choose` gets a row that is
 * clicked, and `keywords` gives more of a row's text to filter by. The result has `mark(row)`, and
 * `filterBy(text, rows)`, where the rows may be left to the filter.
 */
function addTable(parent, columns, rows, {pageSize = 25, sortBy = -1, choose = null, keywords = null} = {}) {
  const collator = new Intl.Collator('en', {numeric: true});
  const numeric = columns.map(column =>
    rows.some(row => ['number', 'bigint'].includes(typeof column.value(row))));
  const state = {sortBy, descending: true, filter: '', page: 0, rows, marked: null};
  const classOf = i => [numeric[i] ? 'number' : columns[i].long && 'long', columns[i].minor && 'minor']
      .filter(Boolean).join(' ') || null;
  const shown = (i, value, row) => value == null ? '' :
    (columns[i].format ?? (numeric[i] ? format.count : columns[i].long ? breakable : String))(value, row);

  /**
   * The filter matches a number as its cell shows it, and only from its first digit, so 900 does
   * not match 1,900.
   */
  function matches(row, i) {
    const value = columns[i].value(row);
    if (!numeric[i]) {
      return String(value ?? '').toLowerCase().includes(state.filter);
    }
    if (!/^\d/.test(state.filter)) {
      return false;
    }
    const cell = shown(i, value, row);
    const plain = text => text.toLowerCase().replace(/[ ,]/g, '');
    const [text, typed] = [plain(cell.textContent ?? cell), plain(state.filter)];
    return text.startsWith(typed) && !/^[\d.]/.test(text.slice(typed.length));
  }

  function drawRow(row) {
    const select = () => { table.mark(row); choose(row); };
    return el('tr', choose ? {tabindex: 0, 'aria-selected': row === state.marked, onclick: select,
                              onkeydown: event => { if (event.key === 'Enter') select(); }} : {},
              columns.map((column, i) => el('td', {class: classOf(i)}, shown(i, column.value(row), row))));
  }

  function turnTo(page) {
    const first = page * pageSize;
    state.page = page;
    state.shown = state.rows.slice(first, first + pageSize);
    body.replaceChildren(...state.shown.map(drawRow));
    previous.disabled = page === 0;
    next.disabled = first + pageSize >= state.rows.length;
    status.textContent = (state.shown.length === 0 ? 'No row matches' :
      `${format.count(first + 1)} to ${format.count(first + state.shown.length)} of ` +
      format.count(state.rows.length)) + (state.filter && `, filtered by "${printable(search.value)}"`);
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
    state.rows = state.only?.slice() ?? rows.filter(row => !state.filter ||
      keywords?.(row).toLowerCase().includes(state.filter) || columns.some((_, i) => matches(row, i)));
    if (state.sortBy >= 0) {
      const {value} = columns[state.sortBy];
      state.rows.sort((a, b) => compare(value(a), value(b)));
    }
    const direction = state.descending ? 'descending' : 'ascending';
    heads.forEach((head, i) => head.setAttribute('aria-sort', i === state.sortBy ? direction : 'none'));
    foot?.replaceChildren(el('tr', {}, columns.map((column, i) =>
      el('th', {class: classOf(i)}, column.total?.(state.rows) ?? ''))));
    turnTo(0);
  }

  const sortOn = i => () =>
    update({sortBy: i, descending: i === state.sortBy ? !state.descending : numeric[i]});
  const heads = columns.map((column, i) =>
    el('th', {class: classOf(i), title: column.help, scope: 'col'},
       el('button', {onclick: sortOn(i)}, column.label)));
  const body = el('tbody');
  const foot = columns.some(column => column.total) ? el('tfoot') : null;
  const previous = el('button', {onclick: () => turnTo(state.page - 1)}, 'Previous');
  const next = el('button', {onclick: () => turnTo(state.page + 1)}, 'Next');
  const status = el('span', {class: 'note', role: 'status'});
  const search = el('input', {type: 'search', placeholder: 'Filter', 'aria-label': 'Filter the rows',
                              oninput: () => table.filterBy(search.value)});
  update({});
  const table = add(parent, 'div', {},
      (rows.length > pageSize || foot && rows.length > 1) && el('div', {class: 'controls'}, search, previous, next, status));
  addScroller(table, el('table', {}, el('thead', {}, el('tr', {}, heads)), body, foot));
  return Object.assign(table, {
    filterBy(text, only = null) {
      search.value = text;
      update({filter: text.trim().toLowerCase(), only});
    },
    mark(row) {
      state.marked = row;
      [...body.rows].forEach((node, i) => node.setAttribute('aria-selected', state.shown[i] === row));
    },
  });
}
