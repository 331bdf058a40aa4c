// Stand-ins for what surrounds the hook: Weir, n8n's database and the clock.
'use strict';

const channels = require('node:diagnostics_channel');
const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const http = require('node:http');
const { join } = require('node:path');
const { json } = require('node:stream/consumers');
const { setTimeout: sleep } = require('node:timers/promises');
const { compileFunction } = require('node:vm');

const HOOK = require.resolve('../src/main.cjs');
const TOKEN = 'a-token-for-the-hook';
const ALLOWED = { status: 200, body: { allowed: true, counted: true, reason: 'ok' } };
const REJECTED = {
  status: 429,
  headers: { 'retry-after': '3600' },
  body: { allowed: false, counted: false, reason: 'limit_reached', message: 'Weekly execution limit reached' },
};

/** Waits until condition holds, calling step between looks. */
async function until(condition, step = () => {}) {
  for (const end = Date.now() + 60000; !condition(); await sleep(2)) {
    if (Date.now() > end) throw new Error(`never held: ${condition}`);
    step();
  }
}

/**
 * Starts a mock Weir. answer[route] gives the reply to a request, or nothing to
 * leave it hanging; got[route] lists the requests.
 */
async function mockWeir(t) {
  const server = http.createServer();
  const got = { admit: [], heartbeat: [], directory: [], executions: [] };
  const answer = { admit: () => ALLOWED, heartbeat: () => ({ status: 204 }), directory: () => ({ status: 204 }), executions: () => ({ status: 204 }) };
  server.on('request', async (request, response) => {
    const route = request.url.split('/').pop();
    const { method, url, headers, socket } = request;
    const seen = { method, url, headers, socket, body: await json(request).catch(() => undefined) };
    got[route].push(seen);
    const reply = await answer[route](seen);
    if (!reply) return;
    response.writeHead(reply.status, reply.headers);
    response.end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  t.after(close);
  return { url: `http://127.0.0.1:${server.address().port}`, got, answer, close };
}

/** Answers each of the hook's queries with rows from the function of that name. */
function mockDatabase() {
  const rows = {
    owners: () => [{ id: 'p1', type: 'team' }],
    Project: () => [{ id: 'p1', name: 'Sales', type: 'team' }],
    SharedWorkflow: () => [],
    User: () => [],
  };
  const queries = [];
  function builder(name) {
    const query = { where: () => ((name = 'owners'), query), getRawMany: async () => (queries.push(name), rows[name]()) };
    for (const method of ['select', 'addSelect', 'innerJoin', 'leftJoin', 'orderBy', 'addOrderBy']) query[method] = () => query;
    return query;
  }
  const pool = { waitingCount: 0 };
  const manager = { connection: { driver: { master: pool } }, getRepository: (entity) => ({ createQueryBuilder: () => builder(entity) }) };
  return { rows, queries, pool, context: { dbCollections: { Workflow: { manager } } } };
}

/** A clock that moves only when told to. */
function mockClock() {
  let now = Date.parse('2027-01-04T07:20:00Z');
  const timers = new Set();
  const start = (repeat) => (callback, delay) => {
    const timer = { callback, delay, repeat, due: now + delay, unref: () => timer };
    timers.add(timer);
    return timer;
  };
  const clear = (timer) => timers.delete(timer);
  /** Jumps ahead. As after a stall of the event loop, each timer that is due fires once. */
  function jump(ms) {
    now += ms;
    for (const timer of [...timers].filter(({ due }) => due <= now)) {
      if (timer.repeat) timer.due = now + timer.delay;
      else timers.delete(timer);
      timer.callback();
    }
  }
  return {
    jump,
    /** Lets ms pass at once, with no stall. */
    pass(ms) {
      for (let left = ms; left > 0; left -= 25) jump(25);
    },
    /** Lets ms pass, standing still while the hook waits on a deadline. */
    async idle(ms) {
      for (let left = ms; left >= 0; left -= 500) {
        jump(left === ms ? 0 : 500);
        await until(() => ![...timers].some(({ repeat }) => repeat));
        await new Promise(setImmediate);
      }
    },
    globals: {
      setTimeout: start(false), setInterval: start(true), clearTimeout: clear, clearInterval: clear,
      Date: class extends Date { static now = () => now; },
    },
  };
}

/** Loads a fresh copy of the hook, as the n8n command named would. */
async function load(t, { env = {}, command = 'start' } = {}) {
  const [weir, db, clock] = [await mockWeir(t), mockDatabase(), mockClock()];
  const logs = [];
  const settings = { WEIR_URL: weir.url, WEIR_HOOK_TOKEN: TOKEN, ...(typeof env === 'function' ? env(weir) : env) };
  // Each copy of the hook hears requests only during its own test.
  function subscribe(name, listener) {
    channels.subscribe(name, listener);
    t.after(() => channels.unsubscribe(name, listener));
  }
  const scope = {
    ...clock.globals,
    require: (name) => (name.startsWith('./') ? part(name) : name === 'node:diagnostics_channel' ? { subscribe } : require(name)),
    process: { env: settings, argv: ['node', 'n8n', command] },
    console: { warn: (line) => logs.push(line), error: (line) => logs.push(line) },
  };
  const parts = {};
  function part(name) {
    if (parts[name]) return parts[name].exports;
    const filename = join(HOOK, '..', name);
    parts[name] = { exports: {} };
    compileFunction(readFileSync(filename, 'utf8'), ['module', ...Object.keys(scope)], { filename })(parts[name], ...Object.values(scope));
    return parts[name].exports;
  }
  const hooks = part('./main.cjs');
  return {
    weir, db, clock, logs, hooks,
    run: (id = 'w1', mode = 'webhook') => hooks.workflow.preExecute[0].call(db.context, { id }, mode),
    ready: () => hooks.n8n.ready[0].call(db.context),
    stop: () => hooks.n8n.stop[0].call(db.context),
    bodies: (route) => weir.got[route].map(({ body }) => body),
  };
}

module.exports = { ALLOWED, HOOK, REJECTED, TOKEN, load, mockDatabase, mockWeir, until };
